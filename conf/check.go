package conf

import (
	"cmp"
	"slices"
)

// check rejects settings that are each valid but make no sense together.
func (j *Job) check() error {
	err := j.checkEnv(j.Env)
	for i, step := range j.Steps {
		err = cmp.Or(err, j.checkEnv(step.Env), step.checkShuffle(), step.checkStopEarly(), step.checkResources(), j.checkSandboxedGPUs(step), step.checkOutput(i == len(j.Steps)-1))
		for _, source := range step.Sources {
			err = cmp.Or(err, source.check(), step.checkUnmapped(source))
		}
	}
	return cmp.Or(err, j.checkPublishing())
}

func (j *Job) checkEnv(env map[string]string) error {
	for _, name := range j.PassEnv {
		if _, set := env[name]; set {
			return j.Errorf("pass_env", "%s is in both env and pass_env; keep one", name)
		}
	}
	return nil
}

// checkMisplacedKeys catches a job setting written below a heading such as [env], where TOML takes it for an entry of
// that table. Entries written as env = {...} or env.NAME are clearly deliberate and are not checked.
func (j *Job) checkMisplacedKeys() error {
	settings := new(Job).plainSettings(new(Step))
	err := cmp.Or(j.refuseBelow("env", "variable", settings), j.checkMisplacedParams(settings))
	for _, step := range j.Steps {
		err = cmp.Or(err, step.refuseBelow("env", "variable", settings), step.refuseBelow("side", "side", settings))
	}
	return err
}

func (t Table) refuseBelow(heading, noun string, settings []setting) error {
	below := t.Inner(heading)
	i := slices.IndexFunc(settings, func(s setting) bool { return below.Has(s.key) })
	if i < 0 || !below.position.heading {
		return nil
	}
	key := settings[i].key
	return below.Errorf(key, "%s is below [%s], which makes it a %s; move it above, or write %[2]s = { %[1]s = … }", key, heading, noun)
}

func (s *Step) checkStopEarly() error {
	if s.StopEarly && !s.runsCommands() {
		return s.Errorf("stop_early", "stop_early has no effect on a step that runs no command; set it in the step whose command stops early")
	}
	return nil
}

func (s *Step) checkShuffle() error {
	if !s.MapOnly() {
		return s.checkBuiltins()
	}
	if s.Has("reducers") {
		key := s.firstOf("reducer", "combiner", "sort")
		if s.TotalOrder {
			key = "total_order"
		}
		if key != "" {
			return s.Errorf(key, "%s would never be used, because reducers = 0 makes the step map-only; remove one of them", key)
		}
		return nil
	}
	if s.Combiner != nil {
		return s.Errorf("combiner", "combiner needs a reducer to finish its work; add one, often the same command")
	}
	key := s.firstOf("key_fields", "separator")
	if key != "" && !s.DropKey && (key != "separator" || !s.OutputByFirstField) {
		return s.Errorf(key, "%s has no effect on a map-only job; add reducer or reducers to group lines by key", key)
	}
	return nil
}

// checkUnmapped rejects a source without a mapper if the step would misread its records: columns joined by tabs when
// the step uses another separator, or multi-line records that the step would handle line by line.
func (s *Step) checkUnmapped(source Source) error {
	hasGroups := source.Format == "fastq" || source.Format == "fasta" || source.LinesPerRecord > 1
	switch {
	case source.Mapper != nil:
	case len(source.Columns) > 1 && s.Separator != "\t":
		return s.Errorf("separator", "columns puts tabs between the fields, whatever the file has; remove separator")
	case hasGroups && (!s.MapOnly() || s.OutputByFirstField || s.DropKey):
		return source.Errorf(source.firstOf("lines_per_record", "format"),
			`with no mapper, each line of a record would be treated as a record of its own; add a mapper that prints one line for each, such as "paste - - - -"`)
	}
	return nil
}
