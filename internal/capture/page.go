package capture

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
	"example.com/tidemark/internal/store"
)

// page describes the stored entries of one key range. A table's pages cover all keys. It is stored as JSON.
type page struct {
	connector.Range
	Number    int64 `json:"number"`
	Rows      int   `json:"rows"`
	Unstamped int   `json:"unstamped"` // How many of the rows have NULL for a stamp.
	Latest    stamp `json:"latest"`    // Of the rows' stamps.
	// Low and High bound the ranks of the keys.
	Low  []byte `json:"low"`
	High []byte `json:"high"`
}

// rank puts keys in an order that is usually close to the database's. Nothing depends on that
// but speed: it spares a search the pages whose ranks lie elsewhere.
func (e entry) rank() (rank []byte) {
	key := e.decodeKey()
	for i, v := range key {
		if v.Kind == record.Text || v.Kind == record.Bytes {
			rank = append(append(rank, bytes.ToLower(v.Bytes)...), 0)
		} else {
			rank = key[i : i+1].AppendIdentity(rank)
		}
	}
	return rank
}

// fill makes the page describe these entries, and returns it for the store.
func (p *page) fill(entries []entry) store.PolledPage {
	p.Rows, p.Low, p.High = len(entries), nil, nil
	for _, e := range entries {
		rank := e.rank()
		if p.Low == nil || bytes.Compare(rank, p.Low) < 0 {
			p.Low = rank
		}
		if bytes.Compare(rank, p.High) > 0 {
			p.High = rank
		}
	}
	return store.PolledPage{Number: p.Number, Header: p.encode(), Entries: encodeEntries(entries)}
}

func (p *page) encode() []byte {
	text, _ := json.Marshal(p) // Plain fields always marshal.
	return text
}

func sameKey(a, b record.Key) bool { return slices.EqualFunc(a, b, record.Value.Equal) }

// chainPages puts stored pages in the keys' order: each starts after the key that ends the one before.
func chainPages(headers [][]byte) (pages []page, err error) {
	byStart := map[string]page{}
	for _, header := range headers {
		var p page
		if json.Unmarshal(header, &p) != nil {
			return nil, record.ErrDamaged
		}
		byStart[string(appendValues(nil, p.After))] = p
	}
	var after record.Key
	for range headers {
		p, found := byStart[string(appendValues(nil, after))]
		if !found {
			return nil, record.ErrDamaged
		}
		pages, after = append(pages, p), p.Through
	}
	return pages, nil
}

func (m *memory) entriesOf(ctx context.Context, p page) ([]entry, error) {
	data, err := m.store.PolledEntries(ctx, m.id, p.Number)
	if err != nil {
		return nil, err
	}
	return decodeEntries(make([]entry, 0, p.Rows), data)
}

// recall returns the hash that is remembered for each entry's key. It searches only pages that
// have a stamp as late as since, and so may answer absent for a row whose stamp has risen.
func (m *memory) recall(ctx context.Context, wanted []entry, since stamp) ([]uint64, error) {
	hashes, places := make([]uint64, len(wanted)), map[string][]int{}
	candidates := slices.DeleteFunc(slices.Clone(m.pages), func(p page) bool { return p.Rows == 0 || p.Latest.before(since) })
	var ranks [][]byte
	for i, e := range wanted {
		if note, noted := m.recent[e.identity()]; noted {
			hashes[i] = note.hash
		} else if len(candidates) > 0 {
			places[e.identity()], ranks = append(places[e.identity()], i), append(ranks, e.rank())
		}
	}
	slices.SortFunc(ranks, bytes.Compare)
	for _, p := range candidates {
		if first, _ := slices.BinarySearchFunc(ranks, p.Low, bytes.Compare); first == len(ranks) || bytes.Compare(ranks[first], p.High) > 0 {
			continue
		}
		entries, err := m.entriesOf(ctx, p)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			for _, place := range places[e.identity()] {
				hashes[place] = e.hash
			}
		}
	}
	return hashes, nil
}

// covering returns the pages that hold a range: just those, where it starts and ends as pages do.
func (m *memory) covering(span connector.Range) []page {
	pages := m.pages
	if first := slices.IndexFunc(pages, func(p page) bool { return sameKey(p.After, span.After) }); first >= 0 {
		pages = pages[first:]
	}
	if last := slices.IndexFunc(pages, func(p page) bool { return sameKey(p.Through, span.Through) }); last >= 0 {
		pages = pages[:last+1]
	}
	return pages
}
