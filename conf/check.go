package conf

import "slices"

// check refuses settings that are each valid but make no sense together.
func (j *Job) check() error {
	if err := j.checkEnv(); err != nil {
		return err
	}
	for _, step := range j.Steps {
		if err := step.check(); err != nil {
			return err
		}
		for _, source := range step.Sources {
			if err := source.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *Job) checkEnv() error {
	for _, name := range j.PassEnv {
		if _, set := j.Env[name]; set {
			return j.Errorf("pass_env", "%s is in both env and pass_env; keep one", name)
		}
	}
	return j.checkSwallowedKeys()
}

// checkSwallowedKeys catches a setting written below the heading [env], which makes it a variable.
// Between braces, or as env.NAME, a variable may have any name.
func (j *Job) checkSwallowedKeys() error {
	if !j.Has("env") || !j.file.isHeading(j.values["env"]) {
		return nil
	}
	env := j.file.table(j.values["env"])
	settings := j.topSettings()
	if i := slices.IndexFunc(settings, func(s setting) bool { return env.Has(s.key) }); i >= 0 {
		key := settings[i].key
		return env.Errorf(key, "%s is below [env], which makes it a variable; move it above, or write env = { %[1]s = … }", key)
	}
	return nil
}

func (s *Step) check() error {
	if !s.MapOnly() {
		return s.checkBuiltins()
	}
	if s.Has("reducers") {
		if key := s.firstOf("reducer", "combiner", "sort"); key != "" {
			return s.Errorf(key, "%s would never be used, because reducers = 0 makes the job map-only; remove one of them", key)
		}
		return nil
	}
	if s.Combiner != nil {
		return s.Errorf("combiner", "combiner needs a reducer to finish its work; add one, often the same command")
	}
	if key := s.firstOf("separator", "key_fields"); key != "" && !s.DropKey {
		return s.Errorf(key, "%s has no effect on a map-only job; add reducer or reducers to group lines by key", key)
	}
	return nil
}

func (s *Source) check() error {
	if s.Has("csv_delimiter") && s.Format != "csv" {
		return s.Errorf("csv_delimiter", `csv_delimiter needs format = "csv"`)
	}
	if s.Has("split_size") && s.Has("lines_per_task") {
		return s.Errorf("lines_per_task", "lines_per_task and split_size both size the tasks; keep one")
	}
	if key := s.firstOf("header", "title_lines", "record_delimiter", "encoding"); key != "" && s.Format == "paths" {
		return s.Errorf(key, `%s has no effect with format = "paths", which leaves files untouched; remove one of them`, key)
	}
	return nil
}

// firstOf returns the first of keys that the table sets, or "".
func (t Table) firstOf(keys ...string) string {
	if i := slices.IndexFunc(keys, t.Has); i >= 0 {
		return keys[i]
	}
	return ""
}
