package reuse

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"sluice/executor/cache"
	"sluice/executor/depend"
)

// A staleError says why a cache entry is no longer valid.
type staleError string

func (e staleError) Error() string { return string(e) }

// A setStatus is the result of checking one dependency set, which is done once per job.
type setStatus struct {
	set depend.Set
	// changed says what has changed, and is empty if nothing has.
	changed string
	used    func() depend.Variable
}

// validate returns a staleError unless running the entry's task now, with the given variables, would give the
// same output.
func (a *Attempt) validate(ctx context.Context, store *cache.Cache, metadata cache.Metadata, variables map[uint8]string) error {
	var differing depend.Variable
	for variable, value := range variables {
		if metadata.Variables[variable] != value {
			differing |= depend.Variable(variable)
		}
	}
	used := a.variablesInPlan()
	for _, id := range metadata.Counters.DependencySets() {
		v := a.checkSet(ctx, store, id)
		switch {
		case v.set.Network && store == a.job.cache: // Work that used the network is never reused from the incremental cache. It is reused from a checkpoint, since --resume continues the same run, in which finished tasks would not have run again either.
			return staleError("its commands used the network")
		case v.changed != "":
			return staleError(v.changed)
		case v.set.Counters && differing&countersFile != 0:
			return staleError("the counters that its commands read changed")
		case differing&^countersFile != 0:
			used |= v.used()
		}
	}
	if used&differing != 0 {
		return staleError("its code names a variable whose value changed, such as its task's number or its input file")
	}
	return nil
}

// variablesInPlan returns the variables that the attempt's command lines and env values mention.
func (a *Attempt) variablesInPlan() depend.Variable {
	texts := slices.Concat(slices.Collect(maps.Values(a.Plan.Environment.Values)), slices.Collect(maps.Values(a.StagePlan().Env)))
	for _, command := range a.Commands() {
		texts = append(append(texts, command.Script), command.Argv...)
	}
	return depend.VariablesIn([]byte(strings.Join(texts, "\n")))
}

// checkSet compares a dependency set with the current files. Files outside the job may match either on this machine or
// on the executor whose cache holds the set, since the task could run on either.
func (a *Attempt) checkSet(ctx context.Context, store *cache.Cache, id string) setStatus {
	job := a.job
	find, _ := job.setStatuses.LoadOrStore(store.Folder()+id, sync.OnceValue(func() setStatus {
		var v setStatus
		var text bytes.Buffer
		holder := store.Find(ctx, id)[id]
		if _, err := store.Get(ctx, id, holder, &text); err != nil || json.Unmarshal(text.Bytes(), &v.set) != nil {
			return setStatus{changed: "the list of what it read is no longer kept"}
		}
		job.rememberSet(id, v.set)
		if v.set.Unknown != "" {
			return setStatus{changed: v.set.Unknown}
		}
		shipped, err := a.shipped(ctx)
		if err != nil { // The tasks will hit the same error and report it.
			return setStatus{changed: "its files could not be set up"}
		}
		v.used = sync.OnceValue(func() depend.Variable { return job.Checker.VariablesUsed(v.set, shipped) })
		v.changed = job.Checker.ChangedShipped(v.set, shipped)
		if v.changed != "" {
			return v
		}
		v.changed = job.Checker.ChangedOnHost(v.set)
		if v.changed != "" && store.ValidOnPeer(ctx, holder, text.Bytes()) {
			v.changed = ""
		}
		return v
	}))
	return find.(func() setStatus)()
}

// ServeValidation answers a peer's cache.ValidOnPeer: it checks a dependency set against this machine.
func ServeValidation(w http.ResponseWriter, r *http.Request) {
	var asked validation
	if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var checker depend.Checker
	valid := checker.ChangedOnHost(asked.Set) == "" && (asked.Summary == "" || checker.HostMatches(depend.ParseSummary(asked.Summary)))
	_ = json.NewEncoder(w).Encode(valid) // The peer treats a missing answer as false.
}

// A validation is a request to ServeValidation: a dependency set, or the summary of one.
type validation struct {
	depend.Set
	Summary string `json:"summary,omitempty"`
}

// jsonBody returns a value as a cache body, with its content hash as the key.
func jsonBody(value any) (key string, body cache.Body) {
	text, _ := json.Marshal(value) // Plain data always marshals.
	body = cache.Body{Size: int64(len(text)), Write: func(w io.Writer) error {
		_, err := w.Write(text)
		return err
	}}
	key, _ = cache.HashContent(body.Write) // Writing to a hash cannot fail.
	return key, body
}
