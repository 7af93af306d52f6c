package task

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"sluice/executor/cache"
	"sluice/executor/depend"
	"sluice/internal/counter"
)

// A staleError says why kept work cannot be reused.
type staleError string

func (e staleError) Error() string { return string(e) }

// A verdict is what a Host has found of one dependency set, for one job.
type verdict struct {
	set depend.Set
	// changed is empty if nothing has.
	changed string
	named   func() depend.Variable
}

// validate returns a staleError unless the work that a note in a store describes would come out the
// same with the given variables, if it were done now.
func (h *Runner) validate(ctx context.Context, attempt Attempt, store *cache.Cache, note cache.Metadata, variables map[uint8]string) error {
	var differing depend.Variable
	for variable, value := range variables {
		if note.Variables[variable] != value {
			differing |= depend.Variable(variable)
		}
	}
	named := namedByPlan(attempt.Plan, &attempt.Plan.Stages[attempt.Stage], attempt.commands()...)
	for _, id := range dependencySets(note.Counters) {
		v := h.judge(ctx, attempt, store, id)
		switch {
		case v.set.Network && store == h.options.Cache: // A failed run's progress keeps it, as a retry would.
			return staleError("its commands used the network")
		case v.changed != "":
			return staleError(v.changed)
		case v.set.Counters && differing&countersFile != 0:
			return staleError("the counters that its commands read changed")
		case differing&^countersFile != 0:
			named |= v.named()
		}
	}
	if named&differing != 0 {
		return staleError("its code names a variable whose value changed, such as its task's number or its input file")
	}
	return nil
}

// dependencySets gives the IDs of the sets that some work's counters list.
func dependencySets(counters counter.Set) (ids []string) {
	for key, tasks := range counters {
		if id, isSet := strings.CutPrefix(key, counter.DependsOn); isSet && tasks > 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// judge checks a set once a job. What lies outside the job holds if it does on this machine or on the
// one that keeps the set, since a task might as well run on either.
func (h *Runner) judge(ctx context.Context, attempt Attempt, store *cache.Cache, id string) verdict {
	job := h.stateOf(attempt.Job)
	find, _ := job.verdicts.LoadOrStore(store.Folder()+id, sync.OnceValue(func() verdict {
		var v verdict
		var text bytes.Buffer
		holder := store.Find(ctx, id)[id]
		if _, err := store.Get(ctx, id, holder, &text); err != nil || json.Unmarshal(text.Bytes(), &v.set) != nil {
			return verdict{changed: "the list of what it read is no longer kept"}
		}
		if v.set.Unknown != "" {
			return verdict{changed: v.set.Unknown}
		}
		prepared, err := h.prepare(ctx, attempt)
		if err != nil { // The tasks will meet it too, and report it.
			return verdict{changed: "its files could not be set up"}
		}
		shipped := h.locateShipped(attempt.Job, prepared)
		v.named = sync.OnceValue(func() depend.Variable { return job.checker.VariablesUsed(v.set, shipped) })
		if v.changed = job.checker.ChangedShipped(v.set, shipped); v.changed != "" {
			return v
		}
		if v.changed = job.checker.ChangedOnHost(v.set); v.changed != "" && store.ValidOnPeer(ctx, holder, text.Bytes()) {
			v.changed = ""
		}
		return v
	}))
	return find.(func() verdict)()
}

// DependencyHandler answers a peer's cache.Confirms.
func DependencyHandler() http.Handler { return http.HandlerFunc(confirmDependencies) }

func confirmDependencies(w http.ResponseWriter, r *http.Request) {
	var set depend.Set
	if err := json.NewDecoder(r.Body).Decode(&set); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(new(depend.Checker).ChangedOnHost(set) == "") // The asker takes no answer for a no.
}

// jsonBody gives the key and the body under which a value is kept.
func jsonBody(value any) (key string, body cache.Body) {
	text, _ := json.Marshal(value) // It is plain data.
	body = cache.Body{Size: int64(len(text)), Write: func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}}
	key, _ = cache.HashContent(body.Write) // A hash takes every write.
	return key, body
}
