// Package e2e tests the real binary against real servers, from the outside.
package e2e

import (
	"flag"
	"runtime"
	"strconv"
	"testing"

	"example.com/tidemark/test/harness"
)

func TestMain(m *testing.M) {
	// The tests spend much of their time waiting. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(min(2*runtime.GOMAXPROCS(0), 8))); err != nil {
		panic(err)
	}
	harness.Main(m)
}
