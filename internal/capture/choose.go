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
	candidates := source.Methods()
	if named := connector.Method(spec.Capture); named != "" && !slices.Contains(candidates, named) {
		return Choice{}, &config.Error{
			Place: spec.Place, Cause: fmt.Sprintf("%s has no capture by %s", spec.From[0].Connection, named), Remedy: "leave `capture` out",
		}
	} else if named != "" {
		candidates = []connector.Method{named}
	} else if slices.Contains(candidates, kept) {
		candidates = []connector.Method{kept}
	}
	var reasons []string
	var problems []error
	for _, method := range candidates {
		installation, err := source.Capturer(method).Inspect(ctx, capture)
		if err == nil {
			err = seesEveryChange(spec, method)
		}
		if err == nil {
			return Choice{Method: method, Installation: installation, Why: strings.Join(reasons, "; ")}, nil
		}
		if !NeedsMending(err) {
			return Choice{}, err
		}
		label := "capture by"
		if len(reasons) > 0 {
			label = "or else, capture by"
		}
		for _, problem := range Flatten(err) {
			problems = append(problems, fmt.Errorf("%s %s: %w", label, method, problem))
		}
		reasons = append(reasons, fmt.Sprintf("not by %s, since %v", method, Flatten(err)[0]))
	}
	return Choice{}, errors.Join(problems...)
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
