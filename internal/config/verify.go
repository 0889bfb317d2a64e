package config

import "time"

// Verify says how often a flow's copies are compared with their source. The zero value means never.
type Verify struct {
	Every  time.Duration
	Repair bool
}

func (r *reader) verify(n *node) (v Verify) {
	r.readKeys(n, `"verify"`, n.place,
		required("every", "1d", into(&v.Every, r.duration)),
		optional("repair", into(&v.Repair, r.boolean)),
	)
	return v
}
