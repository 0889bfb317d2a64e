package mapping

import (
	"testing"

	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/record"
)

func TestVolatileIsWhatCannotBeComputedAgain(t *testing.T) {
	source := &record.Schema{Table: "t", Columns: []record.Column{column("id", record.Int)}, Key: []int{0}}
	for text, want := range map[string]bool{
		"id": false, "id + 1": false, "change.table": false, "now()": true, "change.at.Year() + id": true, "change.op": true,
	} {
		m := mustCompile(t, config.Destination{Set: assign("x: " + text), Where: expression("(" + text + ") != nil")}, source)
		if m.Volatile(0) || m.Volatile(1) != want || m.VolatileFilter() != want {
			t.Errorf("%s: the column is %v and the filter %v, want %v", text, m.Volatile(1), m.VolatileFilter(), want)
		}
	}
	if mustCompile(t, config.Destination{}, source).VolatileFilter() {
		t.Error("no filter is volatile")
	}
}
