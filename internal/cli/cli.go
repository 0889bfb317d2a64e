// Package cli is the command line. Results go to stdout; logs and progress go to stderr.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tidemark/internal/capture"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/engine"
)

// The exit codes.
const (
	exitOK    = 0
	exitWrong = 1 // It ran, and something is wrong.
	exitUsage = 2 // Bad usage or configuration.
)

// errShown ends a command whose result has already said what is wrong.
type errShown struct{ code int }

func (errShown) Error() string { return "something is wrong" }

// usageError is a mistake on the command line.
func usageError(cause, remedy string) error { return &config.Error{Cause: cause, Remedy: remedy} }

// app is what all verbs share.
type app struct {
	stdout  io.Writer
	console *console
	logger  *slog.Logger

	// The first signal closes stop and ends the commands' context; the second ends hard.
	stop chan struct{}
	hard context.Context

	configPath string
	json       bool
}

// Main runs a command line and returns its exit code.
func Main(args []string, stdout, stderr io.Writer, signals <-chan os.Signal) int {
	hard, endHard := context.WithCancel(context.Background())
	defer endHard()
	ctx, interrupt := context.WithCancel(hard)
	defer interrupt()
	a := &app{stdout: stdout, console: newConsole(stderr), stop: make(chan struct{}), hard: hard}
	a.logger = newLogger(a.console)
	go func() {
		for _, act := range []func(){func() { close(a.stop); interrupt() }, endHard} {
			select {
			case <-signals:
				act()
			case <-hard.Done():
			}
		}
	}()

	root, understood := a.root(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if shown, ok := errors.AsType[errShown](err); ok {
		return shown.code
	}
	switch {
	case err == nil:
		return exitOK
	case !understood:
		fmt.Fprintf(stderr, "tidemark: %s\nUsage: %s\nSee `%s --help`.\n",
			withoutPasswords(strings.TrimSpace(err.Error())), usage(command), command.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		err = errors.New("interrupted")
	}
	for _, problem := range capture.Flatten(err) {
		message := problem.Error()
		if slices.ContainsFunc(args, passwordInURL.MatchString) {
			message = withoutPasswords(message)
		}
		fmt.Fprintln(stderr, "tidemark:", printable(message))
	}
	return exitCode(err)
}

// usage returns a command's synopsis, or else its verbs.
func usage(command *cobra.Command) string {
	var verbs []string
	for _, verb := range command.Commands() {
		if verb.IsAvailableCommand() {
			verbs = append(verbs, verb.Name())
		}
	}
	if len(verbs) == 0 {
		return command.UseLine()
	}
	return command.CommandPath() + " " + strings.Join(verbs, "|")
}

func exitCode(err error) int {
	if _, mistake := errors.AsType[*config.Error](err); mistake {
		return exitUsage
	}
	return exitWrong
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidemark",
		Short: "Keep business data in step across databases",
		Long: "Tidemark keeps business data in step across databases, from one short YAML file.\n\n" +
			"Exit codes: 0 all is well; 1 it ran and something is wrong; 2 bad usage or configuration.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "tidemark.yaml", "the configuration `FILE`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.AddCommand(a.demo(), a.check(), a.preview(), a.run(), a.copy(), a.status(), a.verify(), a.resync(), a.pause(true), a.pause(false), a.failed(), a.remove(), a.version())
	return root
}

// withEngine makes a verb that works on the config's flows.
func (a *app) withEngine(verb func(ctx context.Context, e *engine.Engine, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		cfg, err := config.Load(a.configPath)
		if err != nil {
			return err
		}
		e := engine.New(cfg, a.logger)
		defer e.Close()
		return verb(command.Context(), e, args)
	}
}

// print writes a result: as JSON if that was asked for, and otherwise as text does.
func (a *app) print(result any, text func()) error {
	if !a.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// say writes a line of a result.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stdout, printable(fmt.Sprintf(format, args...)))
}

// wrongIf ends a command that has printed its result.
func wrongIf(wrong bool, err error) error {
	if err == nil && wrong {
		return errShown{exitWrong}
	}
	return err
}
