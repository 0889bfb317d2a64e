package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/connector"
)

// Choice is how a flow captures.
type Choice struct {
	Method connector.Method
	connector.Installation
	// Why says what ruled out the better methods.
	Why string
}

// Choose returns the method that the config names, or else the one that the flow has used
// before, or else the best that is safe. It changes nothing.
func Choose(ctx context.Context, source Database, spec *config.Broadcast, capture connector.Capture, kept connector.Method) (Choice, error) {
	methods, err := candidates(source, spec, kept)
	if err != nil {
		return Choice{}, err
	}
	var reasons []string
	var problems, last []error
	for _, method := range methods {
		if method == connector.Compare && !allBarred(last) {
			break // Reading every row again and again is no answer to a fault that can be mended.
		}
		installation, err := inspect(ctx, source, spec, capture, method)
		if err == nil {
			return Choice{Method: method, Installation: installation, Why: strings.Join(reasons, "; ")}, nil
		}
		if !NeedsMending(err) {
			return Choice{}, err
		}
		last = Flatten(err)
		var causes []string
		for _, problem := range last {
			problems, causes = append(problems, fmt.Errorf("capture by %s: %w", method, problem)), append(causes, problem.Error())
		}
		if !allBarred(last) {
			causes = causes[:1]
		}
		reasons = append(reasons, fmt.Sprintf("not by %s, since %s", method, strings.Join(causes, " and ")))
	}
	return Choice{}, errors.Join(problems...)
}

// candidates returns the methods to try, best first.
func candidates(source Database, spec *config.Broadcast, kept connector.Method) ([]connector.Method, error) {
	methods := source.Methods()
	_, pollable := source.(connector.Pollable)
	if pollable {
		methods = append(slices.Clip(methods), connector.Compare)
	}
	switch named := connector.Method(spec.NamedCapture()); {
	case slices.Contains(methods, named) || pollable && named == connector.Watermark:
		return []connector.Method{named}, nil
	case named != "":
		return nil, &config.Error{
			Place: spec.Place, Cause: fmt.Sprintf("%s has no capture by %s", spec.From[0].Connection, named), Remedy: "leave `capture` out",
		}
	case slices.Contains(methods, kept):
		return []connector.Method{kept}, nil
	default:
		return methods, nil
	}
}

func inspect(ctx context.Context, source Database, spec *config.Broadcast, capture connector.Capture, method connector.Method) (installation connector.Installation, err error) {
	if method.Polls() {
		installation, err = inspectPolling(ctx, source, spec, capture.Tables)
	} else {
		installation, err = source.Capturer(method).Inspect(ctx, capture)
	}
	if err == nil {
		err = errors.Join(seesEveryChange(spec, method), seesRepeatedKeys(spec, method, capture.Tables))
	}
	return installation, err
}

// allBarred reports whether the problems are only about rights and views.
func allBarred(problems []error) bool {
	return !slices.ContainsFunc(problems, func(problem error) bool {
		setup, ok := errors.AsType[*connector.SetupError](problem)
		return !ok || !setup.Barred
	})
}

func seesEveryChange(spec *config.Broadcast, method connector.Method) error {
	for _, to := range spec.To {
		if to.Mode == config.ModeAppend && method != connector.Log {
			return &config.Error{
				Place: to.Place, Cause: "`mode: append` needs every change, and this capture sees only each row's latest state",
				Remedy: "use another mode, or a PostgreSQL source with capture by log",
			}
		}
	}
	return nil
}

// seesRepeatedKeys refuses the log for a key that nothing enforces: it shows one row at a time, so two
// with one key would overwrite each other unseen. The other methods read by key, and meet both.
func seesRepeatedKeys(spec *config.Broadcast, method connector.Method, tables []*connector.Table) error {
	matchesByKey := slices.ContainsFunc(spec.To, func(to *config.Destination) bool { return to.Mode != config.ModeAppend })
	for _, table := range tables {
		if method == connector.Log && matchesByKey && !table.IsUnique(table.Key) {
			return &config.Error{
				Place: spec.Place, Cause: fmt.Sprintf("%s has no unique index on (%s), and the log would not show a repeated key", table.Table, strings.Join(table.KeyNames(), ", ")),
				Remedy: "add that index, or use `capture: triggers`",
			}
		}
	}
	return nil
}

// Flatten returns the errors that were joined into one.
func Flatten(err error) (all []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		all = append(all, Flatten(part)...)
	}
	return all
}
