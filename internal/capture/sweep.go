package capture

import (
	"context"
	"errors"
	"slices"

	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// sweep is one pass that compares a table with its pages, a page at a time.
type sweep struct {
	began     int64
	next      int  // Index of a page.
	splitting bool // The next page's range has too many rows for one page.
	owedAgain bool // A poll has left changes behind since it began.
	// gap, unless nil, is appended at the end in place of the rows that differ.
	gap *record.Gap
}

var errOutgrown = errors.New("the range has outgrown its page")

func (t *polled) beginSweep() {
	t.sweep = &sweep{began: record.Now()}
	t.round++
}

// pageRows keeps each query short, and its entries small beside the memory that a flow may use.
func (t *polled) pageRows() int {
	const bytes, fewest, most = 16 << 20, 100, 30_000
	return min(max(bytes/max(t.table.RowBytes, 1), fewest), most)
}

// continueSweep does the next page, or ends the sweep.
func (t *polled) continueSweep(ctx context.Context) error {
	if t.sweep.next == len(t.pages) {
		return t.endSweep(ctx)
	}
	old := t.pages[t.sweep.next]
	entries, err := t.entriesOf(ctx, old)
	if err != nil {
		return err
	}
	v := &visit{polled: t, before: newRoll(entries), page: page{Range: old.Range, Number: old.Number}, added: map[string]bool{}}
	if t.sweep.splitting {
		through, err := t.poller.database.SplitWithin(ctx, t.table, old.Range, t.pageRows())
		if err != nil {
			return err
		}
		if through != nil {
			v.page.Through = through
		}
	}
	v.found = make([]entry, 0, len(entries))
	err = t.poller.database.Read(ctx, t.withStamps, v.page.Range, func(values []record.Value) error { return v.see(ctx, values) })
	switch {
	case errors.Is(err, errOutgrown):
		t.sweep.splitting = true
		return nil
	case err != nil:
		return err
	case sameKey(v.page.Through, old.Through):
		t.sweep.splitting = false
		return v.replace(ctx, old)
	default:
		return v.splitOff(ctx, old)
	}
}

// visit is a sweep's reading of one range.
type visit struct {
	*polled
	before  *roll
	page    page
	found   []entry
	added   map[string]bool // Identities that the page did not have.
	touched []entry         // Keys that the journal may have.
	differs bool            // The page's entries must be written.
	change  change
}

func (v *visit) see(ctx context.Context, values []record.Value) error {
	if len(v.found) > 2*v.pageRows() && !v.sweep.splitting {
		return errOutgrown
	}
	e := v.hasher.entry(values)
	fromPage, again := v.before.tick(e)
	if fromPage == absent {
		again, v.added[e.identity()] = v.added[e.identity()], true
	}
	if again && e.keyed() {
		return v.repeated(e)
	} else if again {
		return nil
	}
	if v.found = append(v.found, e); fromPage != e.hash {
		v.differs = true
		delete(v.familiar, fromPage)
	}
	if v.columns != nil {
		if v.page.Latest = later(v.page.Latest, readStamp(values, v.columns)); !values[v.columns[0]].Present() {
			v.page.Unstamped++
		}
	}
	remembered, noted := v.override(e, fromPage)
	changed := remembered != e.hash && v.sweep.gap == nil
	if noted || changed {
		v.touched = append(v.touched, e)
	}
	switch {
	case !changed:
		return nil
	case remembered == absent:
		return v.send(ctx, &v.change, record.Insert, values, e)
	default:
		return v.send(ctx, &v.change, record.Upsert, values, e)
	}
}

// replace ends the visit of a page's whole range: the keys that were not found have been deleted.
func (v *visit) replace(ctx context.Context, old page) error {
	missing := v.before.unticked()
	strays, err := v.sendDeletes(ctx, missing)
	if err != nil {
		return err
	}
	index, kept := v.sweep.next, []page{old}
	replaced := 1
	switch {
	case len(v.found) == 0 && old.Through != nil:
		next := v.pages[index+1]
		next.After = old.After
		v.change.pages = append(v.change.pages, store.PolledPage{Number: next.Number, Header: next.encode(), KeepEntries: true})
		v.change.drop, kept, replaced = []int64{old.Number}, []page{next}, 2
	case v.differs || len(missing) > 0 || v.page.Latest != old.Latest || v.page.Unstamped != old.Unstamped:
		v.change.pages = append(v.change.pages, v.page.fill(v.found))
		kept[0] = v.page
	}
	if err := v.fold(ctx, strays); err != nil {
		return err
	}
	if v.pages = slices.Replace(v.pages, index, index+replaced, kept...); replaced == 1 {
		v.sweep.next++
	}
	return nil
}

// sendDeletes returns the keys whose rows exist after all, as when a new collation has moved them to another range.
func (v *visit) sendDeletes(ctx context.Context, missing []entry) (strays []entry, err error) {
	existing, err := v.existing(ctx, missing)
	if err != nil {
		return nil, err
	}
	for _, e := range missing {
		delete(v.familiar, e.hash)
		if existing[e.identity()] {
			strays = append(strays, e.with(doubtful))
			continue
		}
		v.touched = append(v.touched, e)
		if remembered, _ := v.override(e, e.hash); remembered != absent {
			if err := v.sendDelete(ctx, &v.change, e); err != nil {
				return nil, err
			}
		}
	}
	return strays, nil
}

// splitOff makes a page of the range's first part. The keys that were not found there stay with the rest.
func (v *visit) splitOff(ctx context.Context, rest page) error {
	for _, p := range v.pages {
		v.page.Number = max(v.page.Number, p.Number+1)
	}
	rest.After = v.page.Through
	v.change.pages = append(v.change.pages, v.page.fill(v.found), rest.fill(v.before.unticked()))
	if err := v.fold(ctx, nil); err != nil {
		return err
	}
	v.pages = slices.Replace(v.pages, v.sweep.next, v.sweep.next+1, v.page, rest)
	v.sweep.next++
	return nil
}

// fold commits the visit, and takes out of the journal what the page now says.
func (v *visit) fold(ctx context.Context, notes []entry) error {
	for _, e := range v.touched {
		if _, noted := v.override(e, absent); noted {
			notes = append(notes, e.with(paged))
		}
	}
	v.change.notes = notes
	return v.commit(ctx, &v.change)
}

// endSweep deals with the keys that were in the journal when the sweep began and that no range had.
func (t *polled) endSweep(ctx context.Context) error {
	var c change
	for _, note := range t.recent {
		switch {
		case note.round == t.round:
		case note.hash == absent || !note.keyed():
			c.notes = append(c.notes, note.with(paged))
		default:
			c.notes = append(c.notes, note.with(doubtful))
		}
	}
	if err := t.commit(ctx, &c); err != nil {
		return err
	}
	if err := t.settleDoubts(ctx); err != nil {
		return err
	}
	// Without a watermark every poll is a sweep, whose time need not be kept.
	if state := t.state; t.columns != nil || state.Owed || t.sweep.gap != nil {
		state.SweptAt, state.Owed, state.Columns = t.sweep.began, t.sweep.owedAgain, describeColumns(t.table.Columns)
		c.state, c.block.Gap = &state, t.sweep.gap
	}
	t.sweep = nil
	return t.commit(ctx, &c)
}
