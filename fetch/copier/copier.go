// Package copier is the reducer's side of the shuffle. It follows the list of finished maps, and uses
// a fetch.Client to copy the reducer's segment of each while other maps are still running. The caller
// stores and merges the segments.
//
// Outputs are queued by the executor that holds them, and each executor is asked for many in one
// request. After a failure, the copier reports it, backs off from that executor and carries on with
// the others, until a retry succeeds or the list names a rerun of the map.
package copier

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/fetch"
)

const (
	streamsPerPeer = 2
	// streamsPerReduce limits one reducer's concurrent requests, to leave some of the Client's Streams to other
	// reducers on the machine.
	streamsPerReduce = 8
	// outputsPerStream limits the map outputs in one request. A request cannot be changed once sent, so a small one
	// lets the copier switch sooner to the new output of a map that was rerun.
	outputsPerStream = 128
	firstRetryDelay  = 100 * time.Millisecond
	maxRetryDelay    = 3 * time.Second
)

// A MapOutput says where a finished map's output can be fetched.
type MapOutput struct {
	Map int
	// ID names the output to the fetch.Handler at the base URL Address.
	ID, Address string
	// Digest identifies the content. The copier only passes it on.
	Digest string
}

// A MapLog is a stage's growing list of finished maps. A map that is rerun appears again.
type MapLog interface {
	// Next returns the entries after those already returned, and waits until there is one.
	Next(ctx context.Context) ([]MapOutput, error)
	// ReportFetchFailure must not block. Gone means that the output is missing or corrupt, and not
	// just unreachable. The copier keeps retrying and reporting the output until a later entry replaces it.
	ReportFetchFailure(output MapOutput, gone bool, cause error)
}

// A Config describes one reducer's copy phase. Receive and AddLocal are called concurrently.
type Config struct {
	Client          *fetch.Client
	MapLog          MapLog
	Maps, Partition int
	// Receive stores a segment. It must call fill once, and keep what that wrote only if it succeeds.
	Receive func(output MapOutput, segment fetch.Segment, fill func(io.Writer) error) error
	// AddLocal is called instead for an output at LocalAddress, which can be read in place.
	LocalAddress string
	AddLocal     func(MapOutput) (size int64, err error)
	// Progress is told how many of the maps have been copied.
	Progress func(done, total int64)
}

// A copier holds the state of Run. One goroutine owns it. The goroutines that make requests only call the Config's
// functions.
type copier struct {
	Config
	// outputs holds each map's latest entry in the log or, once it is copied, the entry that was copied.
	outputs []MapOutput
	states  []copyState
	missing int
	bytes   int64

	// peers holds the executors that have outputs queued or being copied, by address.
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
	queue   []MapOutput
	streams int
	// After a failure, no request goes to the peer until retryAt.
	delay   backoff.ExponentialBackOff
	retryAt time.Time
}

// A stream is one request. It copies some outputs from one peer, in order, until one fails.
type stream struct {
	outputs []MapOutput
	copied  int
	bytes   int64
	err     error
}

// Run returns once the reducer has a segment of every map, and no copy is still in flight. It
// returns the output that each segment came from, by map number, and their total size.
func Run(ctx context.Context, config Config) (outputs []MapOutput, bytes int64, err error) {
	c := &copier{
		Config: config, missing: config.Maps, outputs: make([]MapOutput, config.Maps), states: make([]copyState, config.Maps),
		peers: map[string]*peer{}, ended: make(chan stream),
	}
	err = c.run(ctx)
	return c.outputs, c.bytes, err
}

func (c *copier) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	entries := make(chan []MapOutput)
	go c.followLog(ctx, cancel, entries)
	defer func() {
		cancel(nil)
		for range entries { //nolint:revive // Draining the channel waits for followLog to exit.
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
		c.Progress(int64(c.Maps-c.missing), int64(c.Maps))
	}
	return nil
}

func (c *copier) followLog(ctx context.Context, fail context.CancelCauseFunc, entries chan<- []MapOutput) {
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

// offer queues an entry of the log. It replaces an earlier entry for the same map, unless that has been
// copied.
func (c *copier) offer(output MapOutput) {
	state := c.states[output.Map]
	if state == copied || state != unknown && c.outputs[output.Map] == output {
		return
	}
	c.outputs[output.Map] = output
	if state != copying {
		c.enqueue(output)
		c.peers[output.Address].retryAt = time.Time{} // The executor has just finished a map, so it is up.
	}
}

func (c *copier) enqueue(output MapOutput) {
	p := c.peers[output.Address]
	if p == nil {
		p = &peer{delay: backoff.ExponentialBackOff{InitialInterval: firstRetryDelay, Multiplier: 2, MaxInterval: maxRetryDelay}}
		c.peers[output.Address] = p
	}
	p.queue, c.states[output.Map] = append(p.queue, output), queued
}

// startStreams starts as many streams as the limits allow. The channel fires when a peer that failed may be
// retried.
func (c *copier) startStreams(ctx context.Context) (retry <-chan time.Time) {
	soonest := maxRetryDelay
	// Map iteration order is random in Go, so the reducers do not all ask the same peer first.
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

// dequeue takes up to outputsPerStream outputs from the peer's queue, and drops those that have been replaced.
func (c *copier) dequeue(p *peer) (outputs []MapOutput) {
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
		p.delay.Reset()
	}
	failure, ok := errors.AsType[*fetch.Error](s.err)
	if !ok {
		return s.err
	}

	failed := s.outputs[s.copied]
	c.MapLog.ReportFetchFailure(failed, failure.Gone, failure.Err)
	p.retryAt = time.Now().Add(p.delay.NextBackOff())
	// The output that failed goes last, so that it does not hold up the others.
	for _, output := range s.outputs[s.copied+1:] {
		c.enqueue(c.outputs[output.Map])
	}
	c.enqueue(c.outputs[failed.Map])
	return nil
}

func (c *copier) copyFrom(ctx context.Context, address string, outputs []MapOutput) stream {
	s := stream{outputs: outputs}
	if address == c.LocalAddress {
		for _, output := range outputs {
			size, err := c.AddLocal(output)
			if err != nil {
				s.err = &fetch.Error{Output: output.ID, Gone: true, Err: err}
				break
			}
			s.copied, s.bytes = s.copied+1, s.bytes+size
		}
		return s
	}
	ids := make([]string, len(outputs))
	for i, output := range outputs {
		ids[i] = output.ID
	}
	s.copied, s.err = c.Client.Copy(ctx, address, c.Partition, ids, func(i int, segment fetch.Segment, fill func(io.Writer) error) error {
		err := c.Receive(outputs[i], segment, fill)
		if err == nil {
			s.bytes += segment.Size
		}
		return err
	})
	return s
}
