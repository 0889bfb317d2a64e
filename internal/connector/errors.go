package connector

import (
	"errors"
	"fmt"

	"example.com/tidemark/internal/record"
)

// ErrNoTable says that a table does not exist.
var ErrNoTable = errors.New("no such table")

// ErrNoLedger says that the user may not keep Tidemark's position in the destination.
var ErrNoLedger = errors.New("no right to keep a position table")

// ErrChanged says that tables must be described again, and their capture opened again.
var ErrChanged = errors.New("the source's tables or their capture have changed")

// ErrFenced says that another writer has claimed the destination since this one did.
var ErrFenced = errors.New("another Tidemark process has taken over this destination")

// SetupError is a fault that lasts until a person mends it.
type SetupError struct {
	Cause  error
	Remedy string
	Barred bool // The user lacks a right, or the table is a view.
}

// Setupf returns a SetupError whose cause is formatted as by fmt.Errorf.
func Setupf(remedy, format string, args ...any) error {
	return &SetupError{Cause: fmt.Errorf(format, args...), Remedy: remedy}
}

// Barredf is Setupf for an error that is Barred.
func Barredf(remedy, format string, args ...any) error {
	return &SetupError{Cause: fmt.Errorf(format, args...), Remedy: remedy, Barred: true}
}

func (e *SetupError) Error() string { return e.Cause.Error() + "; " + e.Remedy }

func (e *SetupError) Unwrap() error { return e.Cause }

// Class says what to do about an error.
type Class uint8

// The classes.
const (
	Outage Class = iota // It may pass by itself: try again. Any error not marked otherwise is one.
	Setup               // A *SetupError: hold, and tell the user the remedy.
	Record              // A *record.Error: some row of the write is at fault.
)

// Classify returns the class of a non-nil error.
func Classify(err error) Class {
	if _, ok := errors.AsType[*SetupError](err); ok {
		return Setup
	}
	if AsRefusal(err) != nil {
		return Record
	}
	return Outage
}

// AsRefusal returns the record error in err, or nil.
func AsRefusal(err error) *record.Error {
	refusal, _ := errors.AsType[*record.Error](err)
	return refusal
}
