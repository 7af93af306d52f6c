package task

import (
	"context"
	"errors"
	"io"
	"time"

	"sluice/fetch"
	"sluice/internal/protocol"
	"sluice/spill"
)

const (
	streamsPerPeer = 2
	// streamsPerReduce leaves the Host's other reduces a share of its streams.
	streamsPerReduce = 8
	// outputsPerStream is few enough that a replaced output does not stay queued for long.
	outputsPerStream = 128
	firstRetryDelay  = 100 * time.Millisecond
	maxRetryDelay    = 3 * time.Second
)

// A copier fills a reduce's inbox with one segment of every map, as the maps finish. One
// goroutine owns it; the streams that it starts touch only the inbox.
type copier struct {
	*runningAttempt
	inbox *spill.Inbox
	// outputs holds each map's latest entry in the log or, once copied, the one that was.
	outputs []protocol.MapOutput
	states  []copyState
	missing int
	bytes   int64

	// peers holds those with outputs queued or being copied, by address.
	peers   map[string]*peer
	streams int
	ended   chan stream
}

type copyState uint8

const (
	unknown copyState = iota
	queued
	copying
	copied
)

type peer struct {
	queue   []protocol.MapOutput
	streams int
	// After a failure, the peer is left alone until retryAt.
	delay   time.Duration
	retryAt time.Time
}

// A stream copies some outputs from one peer, in order, until one fails.
type stream struct {
	outputs []protocol.MapOutput
	copied  int
	bytes   int64
	err     error
}

func newCopier(r *runningAttempt, inbox *spill.Inbox) *copier {
	return &copier{
		runningAttempt: r, inbox: inbox, missing: r.Maps,
		outputs: make([]protocol.MapOutput, r.Maps), states: make([]copyState, r.Maps),
		peers: map[string]*peer{}, ended: make(chan stream),
	}
}

// copyAll returns once every map's segment is in the inbox and nothing that it started is running.
func (c *copier) copyAll(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	entries := make(chan []protocol.MapOutput)
	go c.followLog(ctx, cancel, entries)
	defer func() {
		cancel(nil)
		for range entries { //nolint:revive // Waits for followLog.
		}
		for ; c.streams > 0; c.streams-- {
			<-c.ended
		}
	}()

	for c.missing > 0 {
		retry := c.startStreams(ctx)
		select {
		case finished := <-entries:
			for _, output := range finished {
				c.offer(output)
			}
		case ended := <-c.ended:
			if err := c.endStream(ended); err != nil {
				return err
			}
		case <-retry:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		c.Progress.advance(int64(c.Maps-c.missing), int64(c.Maps))
	}
	return nil
}

func (c *copier) followLog(ctx context.Context, fail context.CancelCauseFunc, entries chan<- []protocol.MapOutput) {
	defer close(entries)
	for ctx.Err() == nil {
		finished, err := c.MapLog.Next(ctx)
		if err != nil {
			fail(err)
			return
		}
		entries <- finished
	}
}

// offer notes an entry of the log. It replaces an earlier one that has not been copied.
func (c *copier) offer(output protocol.MapOutput) {
	state := c.states[output.Map]
	if state == copied || state != unknown && c.outputs[output.Map] == output {
		return
	}
	if c.outputs[output.Map] = output; state != copying {
		c.enqueue(output)
		c.peers[output.Address].retryAt = time.Time{} // It has just finished a map, so it is up.
	}
}

func (c *copier) enqueue(output protocol.MapOutput) {
	p := c.peers[output.Address]
	if p == nil {
		p = &peer{}
		c.peers[output.Address] = p
	}
	p.queue, c.states[output.Map] = append(p.queue, output), queued
}

// startStreams starts what it may. The channel fires when a peer that failed is due again.
func (c *copier) startStreams(ctx context.Context) (retry <-chan time.Time) {
	soonest := maxRetryDelay
	// A map's random order keeps the reduces from all asking one peer first.
	for address, p := range c.peers {
		if c.streams == streamsPerReduce {
			return nil
		}
		if wait := time.Until(p.retryAt); wait > 0 {
			soonest = min(soonest, wait)
			continue
		}
		for len(p.queue) > 0 && p.streams < streamsPerPeer && c.streams < streamsPerReduce {
			if outputs := c.dequeue(p); len(outputs) > 0 {
				p.streams++
				c.streams++
				go func() { c.ended <- c.copyFrom(ctx, address, outputs) }()
			}
		}
		if len(p.queue) == 0 && p.streams == 0 {
			delete(c.peers, address)
		}
	}
	return time.After(soonest)
}

// dequeue takes a stream's worth of the peer's outputs, less those that have been replaced.
func (c *copier) dequeue(p *peer) (outputs []protocol.MapOutput) {
	for ; len(p.queue) > 0 && len(outputs) < outputsPerStream; p.queue = p.queue[1:] {
		if output := p.queue[0]; c.states[output.Map] == queued && c.outputs[output.Map] == output {
			outputs, c.states[output.Map] = append(outputs, output), copying
		}
	}
	return outputs
}

func (c *copier) endStream(s stream) error {
	p := c.peers[s.outputs[0].Address]
	p.streams--
	c.streams--
	c.missing, c.bytes = c.missing-s.copied, c.bytes+s.bytes
	for _, output := range s.outputs[:s.copied] {
		c.outputs[output.Map], c.states[output.Map] = output, copied
	}
	if s.copied > 0 {
		p.delay = 0
	}
	blamed, ok := errors.AsType[*fetch.Error](s.err)
	if !ok {
		return s.err
	}

	failed := s.outputs[s.copied]
	c.MapLog.ReportFetchFailure(failed, blamed.Gone, blamed.Err)
	p.delay = min(max(2*p.delay, firstRetryDelay), maxRetryDelay)
	p.retryAt = time.Now().Add(p.delay)
	// The one that failed goes last, so that it does not hold up the others.
	for _, output := range s.outputs[s.copied+1:] {
		c.enqueue(c.outputs[output.Map])
	}
	c.enqueue(c.outputs[failed.Map])
	return nil
}

func (c *copier) copyFrom(ctx context.Context, address string, outputs []protocol.MapOutput) stream {
	if address == c.runner.options.Address {
		return c.referLocally(outputs)
	}
	s := stream{outputs: outputs}
	ids := make([]string, len(outputs))
	for i, output := range outputs {
		ids[i] = output.ID
	}
	s.copied, s.err = c.runner.client.Copy(ctx, address, c.Index, ids, func(i int, segment fetch.Segment, fill func(io.Writer) error) error {
		err := c.inbox.Receive(spill.Segment{Origin: outputs[i].Map, Size: segment.Size, Widest: segment.Widest}, fill)
		if err == nil {
			s.bytes += segment.Size
		}
		return err
	})
	return s
}

// referLocally adds segments of this Host's own files, which need no copy.
func (c *copier) referLocally(outputs []protocol.MapOutput) stream {
	s := stream{outputs: outputs}
	for _, output := range outputs {
		segment, err := c.runner.locate(output.ID, c.Index)
		if err != nil {
			s.err = &fetch.Error{Output: output.ID, Gone: true, Err: err}
			break
		}
		segment.Origin = output.Map
		c.inbox.Refer(segment)
		s.copied, s.bytes = s.copied+1, s.bytes+segment.Size
	}
	return s
}
