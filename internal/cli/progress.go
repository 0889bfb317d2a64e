package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"example.com/tidemark/internal/engine"
)

const (
	barEvery  = 100 * time.Millisecond
	lineEvery = 2 * time.Second
)

// console is stderr. On a terminal it keeps progress bars below the log's lines.
type console struct {
	stderr   io.Writer
	terminal bool

	mu   sync.Mutex
	bars *mpb.Progress // Set while there are any.
}

func newConsole(stderr io.Writer) *console {
	file, isFile := stderr.(*os.File)
	return &console{stderr: stderr, terminal: isFile && term.IsTerminal(int(file.Fd()))}
}

func (c *console) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil {
		return c.bars.Write(line)
	}
	return c.stderr.Write(line)
}

// meter is one load's progress.
type meter struct {
	bar      *mpb.Bar
	since    time.Time
	from     int64 // The rows that were already loaded then.
	reported time.Time

	mu   sync.Mutex
	load engine.Load
}

// describe words the rows, the rate and the time left.
func (m *meter) describe() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	rows, total := m.load.Rows, m.load.Total
	rate := float64(rows-m.from) / time.Since(m.since).Seconds()
	text := fmt.Sprintf("%s rows, %s/s", humanize.Comma(rows), humanize.Comma(int64(max(rate, 0))))
	if total > rows && rate > 0 {
		left := time.Duration(float64(total-rows) / rate * float64(time.Second))
		text = fmt.Sprintf("%s of about %s rows, %s/s, %s left", humanize.Comma(rows), humanize.Comma(total), humanize.Comma(int64(rate)), left.Round(time.Second))
	}
	return text
}

// showLoads shows the progress of loads, as bars on a terminal and as log lines elsewhere, until end is called.
func (c *console) showLoads(logger *slog.Logger, loads func() []engine.Load) (end func()) {
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		meters := map[string]*meter{}
		defer c.update(logger, meters, nil)
		for {
			pause := barEvery
			if !c.terminal {
				pause = lineEvery / 4
			}
			select {
			case <-time.After(pause):
				c.update(logger, meters, loads())
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}

func (c *console) update(logger *slog.Logger, meters map[string]*meter, loads []engine.Load) {
	for _, load := range loads {
		m := meters[load.Name]
		if m == nil {
			m = &meter{since: time.Now(), reported: time.Now(), from: load.Rows, load: load}
			meters[load.Name] = m
			c.addBar(load.Name, m)
		}
		m.mu.Lock()
		m.load = load
		m.mu.Unlock()
		if m.bar != nil {
			m.bar.SetTotal(max(load.Total, load.Rows+1), false)
			m.bar.SetCurrent(load.Rows)
		} else if time.Since(m.reported) >= lineEvery {
			m.reported = time.Now()
			logger.Info("loading "+load.Name, "progress", m.describe())
		}
	}
	for name, m := range meters {
		if !slices.ContainsFunc(loads, func(load engine.Load) bool { return load.Name == name }) {
			if delete(meters, name); m.bar != nil {
				m.bar.Abort(true)
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars != nil && len(meters) == 0 {
		c.bars.Wait()
		c.bars = nil
	}
}

func (c *console) addBar(name string, m *meter) {
	if !c.terminal {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bars == nil {
		c.bars = mpb.New(mpb.WithOutput(c.stderr), mpb.WithWidth(24), mpb.WithRefreshRate(barEvery))
	}
	m.bar = c.bars.AddBar(0,
		mpb.PrependDecorators(decor.Name(printable(name), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return m.describe() })))
}
