package mapping

import (
	"errors"

	"github.com/cockroachdb/apd/v3"

	"example.com/tidemark/internal/record"
)

// One expression may build or scan baseBudget bytes for a row, and budgetPerByte more for
// each byte of the row. An item of a list counts as itemCost bytes each time it is made or visited.
const (
	baseBudget    = 64 << 20
	budgetPerByte = 8
	itemCost      = 64
)

var (
	errAbsent = errors.New("a column was not sent")
	errBudget = errors.New("the expression needs too much memory or time for this row")
)

// frame is the state of an evaluation. One goroutine reuses it from row to row.
type frame struct {
	source, mapped record.Row
	cause          *record.Error
	absentIsNull   bool
	answers        *answers

	budget   int
	locals   []value // The values of let and #, by slot.
	decimals []*apd.Decimal
	inUse    int // How many of decimals.
	scratch  []byte
}

// begin prepares for one expression. The values of the previous one are no longer valid.
func (f *frame) begin(locals int) {
	f.budget, f.inUse = baseBudget, 0
	if f.source.Batch != nil {
		f.budget += budgetPerByte * f.source.Size()
	}
	if len(f.locals) < locals {
		f.locals = make([]value, locals)
	}
}

// spend is called before the work that it accounts for.
func (f *frame) spend(bytes int) error {
	if f.budget -= bytes; f.budget < 0 {
		return errBudget
	}
	return nil
}

// newDecimal returns a zero that lasts until the next begin.
func (f *frame) newDecimal() *apd.Decimal {
	const kept = 256
	if f.inUse == kept {
		return new(apd.Decimal)
	}
	if f.inUse == len(f.decimals) {
		f.decimals = append(f.decimals, new(apd.Decimal))
	}
	f.inUse++
	return f.decimals[f.inUse-1].SetInt64(0)
}
