package mysql

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// choices is the members of an ENUM or a SET.
type choices struct {
	set   bool
	index map[string]int
	// unsure says that a member has a question mark, which is also how the catalog shows
	// characters of four bytes, such as emoji.
	unsure bool
}

var (
	knownChoices sync.Map // By native type.

	quotedMember    = regexp.MustCompile(`(?s)'((?:[^'\\]|''|\\.)*)'`)
	memberUnescaper = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a")
)

// choicesOf returns nil for other types.
func choicesOf(native string) *choices {
	set := strings.HasPrefix(native, "set(")
	if !set && !strings.HasPrefix(native, "enum(") {
		return nil
	}
	if known, ok := knownChoices.Load(native); ok {
		return known.(*choices)
	}
	list := &choices{set: set, index: map[string]int{}, unsure: strings.Contains(native, "?")}
	for i, member := range quotedMember.FindAllStringSubmatch(native, -1) {
		list.index[memberUnescaper.Replace(member[1])] = i
	}
	knownChoices.Store(native, list)
	return list
}

// number returns what the server stores for a value, if it would read back as the same text.
func (c *choices) number(text []byte) (number uint64, ok bool) {
	if !c.set {
		index, ok := c.index[string(text)]
		return uint64(index + 1), ok
	}
	if len(text) == 0 {
		return 0, true
	}
	previous := -1
	for member := range bytes.SplitSeq(text, []byte(",")) {
		index, ok := c.index[string(member)]
		if !ok || index <= previous {
			return 0, false
		}
		number, previous = number|1<<index, index
	}
	return number, true
}
