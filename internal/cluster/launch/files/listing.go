package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/data/input/listing"
	"sluice/internal/data/input/splitter"
	"sluice/internal/data/input/unpack"
	"sluice/internal/plan"
)

// A listing task runs on a host, which has the cache and can tell whether its programs have changed. The part of it
// that examines files runs on the launching machine, and calls back to the host. This file has both ends.

// Plan does on the launching machine what planner.Plan does.
func (c *Client) Plan(ctx context.Context, planner splitter.Planner, jobID string, stage, slots int) (*plan.Layout, error) {
	call, err := c.link.Start(ctx, planOperation, planRequest{
		Job: jobID, Stage: stage, Slots: slots,
		Results: planner.Results, Feedback: planner.Feedback, LastRound: planner.LastRound, HasCache: planner.Cache != nil,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = call.Close() }()
	for {
		var step planStep
		var reply cacheReply
		if err := call.Receive(&step); err != nil {
			return nil, err
		}
		switch step.Kind {
		case loadLayout:
			reply.Saved = planner.Cache.LoadLayout(ctx, step.Source)
		case reuseResult:
			reply.Reused = planner.Cache.ReuseResult(ctx, step.Sources, step.Sides)
		case saveLayout:
			planner.Cache.SaveLayout(step.Source, step.Saved)
		case planned:
			if planner.Inputs != nil {
				*planner.Inputs = step.Inputs
			}
			return &step.Layout, nil
		}
		if err := call.Send(reply); err != nil {
			return nil, err
		}
	}
}

func (s *Server) plan(ctx context.Context, request planRequest, call *link.Call) error {
	g, ctx, cancel, err := s.await(ctx, request.Job)
	if err != nil {
		return err
	}
	defer cancel()
	if request.Stage < 0 || request.Stage >= len(g.job.Stages) {
		return fmt.Errorf("the job has no stage %d", request.Stage)
	}
	// These would become part of the layout, and so of the grant.
	for _, file := range slices.AppendSeq(slices.Concat(append(slices.Collect(maps.Values(request.Results)), request.Feedback)...), filesOf(request.LastRound)) {
		if err := s.checkRead(file); err != nil {
			return err
		}
	}
	last := planStep{Kind: planned}
	planner := splitter.Planner{Results: request.Results, Feedback: request.Feedback, LastRound: request.LastRound, Inputs: &last.Inputs}
	cache := &hostCache{call: call}
	if request.HasCache {
		planner.Cache = cache
	}
	layout, err := planner.Plan(unpack.WithResources(ctx, s.Unpacking), g.job, request.Stage, request.Slots)
	if err = cmp.Or(cache.err, err); err != nil {
		return err
	}
	for file := range filesOf(layout) {
		g.listed.Store(file.Location, file.URL)
	}
	last.Layout = *layout
	return call.Send(last)
}

// A hostCache is the splitter.Cache of the host at the other end of a call.
type hostCache struct {
	call *link.Call
	// err is why the host stopped answering.
	err error
}

func (h *hostCache) ask(step planStep) (reply cacheReply) {
	if h.err == nil {
		h.err = ask(h.call, step, &reply)
	}
	return reply
}

func ask(call *link.Call, question, answer any) error {
	if err := call.Send(question); err != nil {
		return err
	}
	return call.Receive(answer)
}

func (h *hostCache) LoadLayout(_ context.Context, source int) []byte {
	return h.ask(planStep{Kind: loadLayout, Source: source}).Saved
}

func (h *hostCache) ReuseResult(_ context.Context, sources [][]plan.File, sides [][]plan.SideFile) bool {
	return h.ask(planStep{Kind: reuseResult, Sources: sources, Sides: sides}).Reused
}

func (h *hostCache) SaveLayout(source int, saved []byte) {
	h.ask(planStep{Kind: saveLayout, Source: source, Saved: saved})
}

// CheckOutput does on the launching machine what listing.CheckOutput does.
func (c *Client) CheckOutput(ctx context.Context, jobID string, whyChanged func(summary string) string) (upToDate bool, reason string, err error) {
	call, err := c.link.Start(ctx, checkOutputOperation, jobID)
	if err != nil {
		return false, "", err
	}
	defer func() { _ = call.Close() }()
	for {
		var step checkStep
		if err := call.Receive(&step); err != nil || step.Done {
			return step.UpToDate, step.Reason, err
		}
		if err := call.Send(whyChanged(step.Summary)); err != nil {
			return false, "", err
		}
	}
}

func (s *Server) checkOutput(ctx context.Context, jobID string, call *link.Call) error {
	g, ctx, cancel, err := s.await(ctx, jobID)
	if err != nil {
		return err
	}
	defer cancel()
	var callErr error
	upToDate, reason, err := listing.CheckOutput(ctx, g.job, func(summary string) (reason string) {
		callErr = errors.Join(callErr, ask(call, checkStep{Summary: summary}, &reason))
		return reason
	})
	if err = cmp.Or(callErr, err); err != nil {
		return err
	}
	return call.Send(checkStep{Done: true, UpToDate: upToDate, Reason: reason})
}
