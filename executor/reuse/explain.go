package reuse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sluice/executor/cache"
	"sluice/internal/data/input"
	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
)

// A lastRun is a summary that a listing saves, so that the next run can tell the user what changed. It never
// affects what is reused.
type lastRun struct {
	// Terms holds a hash of each component of the cache keys that a user would recognise, such as the mapper or a side
	// input. The most specific come first.
	Terms []term `json:"terms"`
	Step  string `json:"step"`
}

type term struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
}

// maxSideTerms limits how many files of side inputs are tracked by name.
const maxSideTerms = 1000

func (l *listing) terms(layout *plan.Layout) (terms []term) {
	add := func(name string, values ...any) {
		terms = append(terms, term{name, fmt.Sprintf("%.16s", newKeyHash(values...).key())})
	}
	addCommand := func(role string, command *plan.Command) {
		if command == nil {
			command = &plan.Command{}
		}
		add("the "+role, command.Script, command.Argv, command.Builtin)
		for _, name := range slices.Sorted(maps.Keys(command.ScriptHashes)) {
			add(name, command.ScriptHashes[name])
		}
	}
	stage := l.StagePlan()
	add("Sluice's version", cache.BuildID())
	for _, source := range stage.Sources {
		addCommand("mapper", source.Mapper)
	}
	if stage.Shuffle != nil {
		addCommand("combiner", stage.Shuffle.Combiner)
		addCommand("reducer", stage.Shuffle.Reducer)
	}
	add("env", l.Plan.Environment, stage.Env)
	l.eachSideFile(layout.Sides, func(side plan.Side, file plan.SideFile) {
		if len(terms) < maxSideTerms {
			add(side.Name+"/"+string(file.Name), contenthash.IdentifyFile(file.File))
		}
	})
	add("a setting or a side input", l.reduceSide, l.sources)
	return terms
}

// explainRerun says why a stage that has run before is not reused whole. It returns "" if that is unknown.
func (l *listing) explainRerun(ctx context.Context, layout *plan.Layout) string {
	key, now := l.jobKey("last run"), lastRun{l.terms(layout), l.stageKeys.Key}
	var last lastRun
	ranBefore := json.Unmarshal(l.load(ctx, key), &last) == nil
	text, _ := json.Marshal(now) // Plain data always marshals.
	l.save(text, key)
	if l.stale != "" || !ranBefore {
		return l.stale
	}
	for _, t := range now.Terms {
		if !slices.ContainsFunc(last.Terms, func(old term) bool { return old.Name == t.Name }) {
			return t.Name + " is new"
		}
		if !slices.Contains(last.Terms, t) {
			return t.Name + " changed"
		}
	}
	if changed := l.changedDependency(ctx, last.Step, layout.Reuse.Maps); changed != "" {
		return changed
	}
	if now.Step == "" {
		return ""
	}
	if last.Step == now.Step && l.Plan.Resume {
		return "the last run did not finish it"
	}
	if last.Step == now.Step {
		return "its last result is not in the cache"
	}
	if fresh := slices.IndexFunc(layout.Reuse.Maps, func(task plan.TaskKey) bool { return !task.Held }); fresh >= 0 {
		return input.DescribeInJob(l.Plan, l.Stage, l.Round, layout.Splits[fresh]) + " is new or has changed"
	}
	return "its input has lost a file, or gained a copy of one"
}

// changedDependency names a file, program or variable that has changed. It checks the dependencies of the stage's last
// cached result first, and then those of its cached maps.
func (l *listing) changedDependency(ctx context.Context, lastStep string, maps []plan.TaskKey) string {
	keys := []string{lastStep}
	if held := slices.IndexFunc(maps, func(task plan.TaskKey) bool { return task.Held }); held >= 0 {
		keys = append(keys, maps[held].Key)
	}
	for _, key := range keys {
		for _, store := range l.stores {
			metadata, err := store.PeekMetadata(ctx, key, store.Find(ctx, key)[key])
			if stale, ok := errors.AsType[staleError](cmp.Or(err, l.validate(ctx, store, metadata, nil))); ok {
				return string(stale)
			}
		}
	}
	return ""
}
