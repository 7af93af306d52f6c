package conf

import (
	"errors"
	"slices"
)

// This file reads the three levels of a job file: job, step and source. A simple job writes the keys of all three at
// the top. Otherwise [[step]] and [[source]] tables hold the inner levels, and inherit input settings from the table
// around them.

// misplaced returns a copy of settings in which every key fails with err, which says where the key belongs.
func misplaced(settings []setting, err error, except ...string) []setting {
	var named []setting
	for _, s := range settings {
		if !slices.Contains(except, s.key) {
			named = append(named, setting{s.key, func(any) error { return err }})
		}
	}
	return named
}

// nested returns a setting that accepts any value, for a key whose inner tables are decoded later.
func nested(key string) setting { return setting{key, func(any) error { return nil }} }

func (j *Job) read() error {
	if j.Has("step") {
		return j.readPipeline()
	}
	step := newStep(j.Table)
	dropJobInput(j.Table)
	if err := j.decode(j.plainSettings(&step)); err != nil {
		return err
	}
	step.Name = j.Name
	err := step.readSources("source")
	j.Steps = []Step{step}
	return err
}

// plainSettings returns the keys allowed in a job without [[step]] tables, where job, step and source settings all
// appear at the top level.
func (j *Job) plainSettings(step *Step) []setting {
	return slices.Concat(j.settings(), step.settings(), new(Source).settings(), []setting{nested("step")})
}

func (j *Job) readPipeline() error {
	inStep := errors.New("cannot be beside [[step]] tables; move it into the step that it is for")
	// With [[step]] tables, the only step settings allowed at the top level are the source settings, outputKeys and
	// the defaults for resources.
	last := newStep(Table{})
	ofOutput := slices.DeleteFunc(last.settings(), func(s setting) bool { return !slices.Contains(outputKeys, s.key) })
	ofInput := new(Source).settings()
	err := j.decode(slices.Concat(j.settings(), ofOutput, last.Resources.settings(), misplaced([]setting{nested("mapper")}, inStep),
		misplaced(last.settings(), inStep), ofInput, []setting{nested("step")}))
	if err != nil {
		return err
	}
	tables, err := j.tables("step", "step")
	if err == nil && len(tables) > maxSteps {
		return tables[maxSteps].Errorf("", "a job may have at most %d steps", maxSteps)
	}
	if err != nil {
		return j.refuseValue("step", err)
	}
	if err := j.shareInput(tables); err != nil {
		return err
	}
	tables[len(tables)-1] = tables[len(tables)-1].inherit(j.Table, ofOutput)
	for _, table := range tables {
		step, err := readStep(table, last.Resources)
		if err != nil {
			return err
		}
		j.Steps = append(j.Steps, step)
	}
	return nil
}

func readStep(table Table, defaults Resources) (Step, error) {
	step := newStep(table)
	step.Resources = defaults
	atTop := errors.New("belongs to the whole job; move it above the first [[step]]")
	err := table.decode(slices.Concat(step.ownSettings(), step.settings(), new(Source).settings(),
		misplaced(new(Job).settings(), atTop)))
	if err == nil && step.Name == "" {
		err = table.Errorf("", `this step has no name; add name = "…"`)
	}
	if err != nil {
		return step, err
	}
	return step, step.readSources("step.source")
}

func (s *Step) readSources(heading string) error {
	if !s.Has("source") {
		source := newSource(s.Table)
		err := Table{file: s.file}.inherit(s.Table, source.settings()).decode(source.settings())
		source.Inherits = true
		s.Sources = []Source{source}
		return err
	}
	if s.Has("mapper") {
		return s.Errorf("mapper", "mapper cannot be beside [[%s]] tables; give each source its own", heading)
	}
	tables, err := s.tables("source", heading)
	if err != nil {
		return s.refuseValue("source", err)
	}
	above := errors.New("is not a source's setting; move it above the first [[" + heading + "]]")
	for _, table := range tables {
		source := newSource(table.inherit(s.Table, new(Source).settings()))
		source.Inherits = table.inputKey() == ""
		err := source.decode(slices.Concat(source.settings(), misplaced(s.settings(), above, "source"),
			misplaced(new(Job).settings(), above)))
		if err != nil {
			return err
		}
		s.Sources = append(s.Sources, source)
	}
	if key := s.inputKey(); key != "" && !slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Inherits }) {
		return s.Errorf(key, "%s would never be read, because every [[%s]] names its own; remove it, or one of theirs", key, heading)
	}
	return nil
}
