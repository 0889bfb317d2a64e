package record

import "fmt"

// ErrorKind classes the reason why a record was refused. Users' failure rules match on these names.
type ErrorKind string

// The kinds of refusal.
const (
	NotNull      ErrorKind = "not_null"
	Unique       ErrorKind = "unique"
	ForeignKey   ErrorKind = "foreign_key"
	Check        ErrorKind = "check"
	TooLong      ErrorKind = "too_long"
	InvalidValue ErrorKind = "invalid_value"
	Expression   ErrorKind = "expression"
	Rejected     ErrorKind = "rejected"
)

// ErrorKinds lists every kind of refusal.
var ErrorKinds = []ErrorKind{NotNull, Unique, ForeignKey, Check, TooLong, InvalidValue, Expression, Rejected}

// Blocked reports whether the refusal depends on other rows, and so may end without any change to this one.
func (k ErrorKind) Blocked() bool { return k == Unique || k == ForeignKey }

// Error is a fault of one record, as opposed to one of the system that it was sent to.
type Error struct {
	Kind    ErrorKind `json:"kind"`
	Column  string    `json:"column"` // Empty where no single column is at fault.
	Message string    `json:"message"`
}

// Errorf returns an Error that names no column yet.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("%s: %s", e.Kind, e.Message)
	}
	return fmt.Sprintf("%s in %s: %s", e.Kind, e.Column, e.Message)
}

// Refusal ties an Error to a row by its index.
type Refusal struct {
	Index int
	Err   *Error
}
