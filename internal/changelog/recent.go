package changelog

// recentBytes bounds the blocks kept in memory for destinations that are keeping up.
const recentBytes = 16 << 20

// recentBlocks is the last few blocks appended, in order.
type recentBlocks struct {
	entries []Entry
	size    int
}

func weight(entry Entry) int {
	const overhead = 1024
	return entry.Block.Size() + len(entry.Block.Position) + overhead
}

func (r *recentBlocks) add(entry Entry) {
	r.entries, r.size = append(r.entries, entry), r.size+weight(entry)
	for r.size > recentBytes {
		r.dropOldest()
	}
}

func (r *recentBlocks) forgetBefore(sequence int64) {
	for len(r.entries) > 0 && r.entries[0].Sequence < sequence {
		r.dropOldest()
	}
}

func (r *recentBlocks) dropOldest() {
	r.size -= weight(r.entries[0])
	r.entries[0] = Entry{}
	r.entries = r.entries[1:]
}

func (r *recentBlocks) get(sequence int64) (Entry, bool) {
	if len(r.entries) > 0 {
		if index := sequence - r.entries[0].Sequence; index >= 0 && index < int64(len(r.entries)) {
			return r.entries[index], true
		}
	}
	return Entry{}, false
}
