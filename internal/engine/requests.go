package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/tidemark/internal/broadcast"
	"example.com/tidemark/internal/config"
	"example.com/tidemark/internal/store"
)

// Verbs that write to a destination must take their turn in the process that runs its flow. They
// leave a request in the store for it, or act on their own where nothing is running.

const (
	requestPoll = 200 * time.Millisecond
	replyPoll   = 25 * time.Millisecond
)

// request has exactly one verb's field set.
type request struct {
	Flow   string                  `json:"flow"`
	Retry  *store.FailedFilter     `json:"retry,omitempty"`
	Remove bool                    `json:"remove,omitempty"`
	Verify *broadcast.Verification `json:"verify,omitempty"`
	Pause  *pauseRequest           `json:"pause,omitempty"`
}

type reply struct {
	Result  json.RawMessage `json:"result"`
	Error   string          `json:"error,omitempty"`
	Mistake *config.Error   `json:"mistake,omitempty"`
}

// perform carries out a request in the process that holds the lock.
func (e *Engine) perform(ctx context.Context, r request) (any, error) {
	switch {
	case r.Remove:
		return nil, e.remove(ctx, r.Flow)
	case r.Verify != nil:
		return e.verify(ctx, r.Flow, *r.Verify)
	case r.Pause != nil:
		return e.pause(ctx, r.Flow, *r.Pause)
	case r.Retry != nil:
		return e.inFlow(ctx, r.Flow, func(b *broadcast.Broadcast) (any, error) { return nil, b.Retry(ctx, *r.Retry) })
	default:
		return nil, errors.New("the running process is too old for this command")
	}
}

// inFlow runs work on a flow, which runs for the purpose if it is not running.
func (e *Engine) inFlow(ctx context.Context, name string, work func(*broadcast.Broadcast) (any, error)) (any, error) {
	specs, err := e.flows([]string{name})
	if err != nil {
		return nil, err
	}
	flow, release, err := e.borrow(ctx, specs[0])
	if err != nil {
		return nil, err
	}
	defer release()
	return work(flow.Broadcast)
}

func (e *Engine) runningFlow(name string) *runningFlow {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.running[name]
}

// borrow returns a flow that is running. Nothing else starts it before release.
func (e *Engine) borrow(ctx context.Context, spec *config.Broadcast) (flow *runningFlow, release func(), err error) {
	e.starting.Lock()
	if flow = e.runningFlow(spec.Name); flow != nil {
		e.starting.Unlock()
		return flow, func() {}, nil
	}
	env, err := e.env(ctx, true)
	if err == nil {
		flow, err = e.start(ctx, env, spec, false)
	}
	if err != nil {
		e.starting.Unlock()
		return nil, nil, err
	}
	return flow, func() {
		flow.stop()
		<-flow.done
		e.starting.Unlock()
	}, nil
}

// submit has a request carried out, here or by the running process, and decodes its result.
func (e *Engine) submit(ctx context.Context, state *store.Store, r request, result any) error {
	var answer reply
	unlock, err := store.Lock(ctx, e.config.State)
	switch {
	case err == nil:
		defer unlock()
		answer = replyOf(e.perform(ctx, r))
	case errors.Is(err, store.ErrLocked):
		if answer, err = e.ask(ctx, state, r); errors.Is(err, errNobody) {
			return e.submit(ctx, state, r, result)
		}
	}
	if err == nil && result != nil {
		err = json.Unmarshal(answer.Result, result)
	}
	switch {
	case answer.Mistake != nil:
		return answer.Mistake
	case answer.Error != "":
		return errors.New(answer.Error)
	}
	return err
}

func replyOf(result any, err error) (answer reply) {
	encoded, encodeErr := json.Marshal(result)
	if answer.Result, err = encoded, errors.Join(err, encodeErr); err != nil {
		answer.Error = err.Error()
		answer.Mistake, _ = errors.AsType[*config.Error](err)
	}
	return answer
}

var errNobody = errors.New("the running process has ended")

func (e *Engine) ask(ctx context.Context, state *store.Store, r request) (answer reply, err error) {
	text, _ := json.Marshal(r) // Plain fields always marshal.
	id, err := state.Ask(ctx, string(text))
	if err != nil {
		return answer, err
	}
	defer func() { _ = state.Withdraw(context.WithoutCancel(ctx), id) }() // The next run clears it otherwise.
	for ticks := time.Tick(replyPoll); ; {
		locked := store.Locked(e.config.State)
		text, err := state.Reply(ctx, id)
		switch {
		case errors.Is(err, store.ErrWithdrawn) || err == nil && text == "" && !locked:
			return answer, errNobody
		case err != nil:
			return answer, err
		case text != "":
			err = json.Unmarshal([]byte(text), &answer)
			return answer, err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return answer, ctx.Err()
		}
	}
}

// serve carries out other processes' requests until the returned function is called.
func (e *Engine) serve(ctx context.Context, state *store.Store) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() {
		err := state.WithdrawAll(ctx)
		for last, ticks := int64(0), time.Tick(requestPoll); ctx.Err() == nil; {
			if err != nil {
				e.logger.Warn("cannot read requests from the store", "error", err)
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
			err = state.EachRequest(ctx, last, func(id int64, text string) {
				last = id
				workers.Go(func() { e.answer(ctx, state, id, text) })
			})
		}
	})
	return func() {
		cancel()
		workers.Wait()
	}
}

func (e *Engine) answer(ctx context.Context, state *store.Store, id int64, text string) {
	var r request
	var answer reply
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		answer = replyOf(nil, fmt.Errorf("read the request: %w", err))
	} else {
		answer = replyOf(e.perform(ctx, r))
	}
	encoded, _ := json.Marshal(answer) // Its result is valid JSON.
	// If this process is ending, the asker gets no answer and acts on its own.
	if err := state.Answer(ctx, id, string(encoded)); err != nil && ctx.Err() == nil {
		e.logger.Warn("cannot answer a request", "error", err)
	}
}
