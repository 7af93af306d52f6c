package conf

import (
	"math"
)

// A setting is a key, and what to do with its value.
type setting struct {
	key   string
	store func(value any) error
}

// A reader checks a TOML value and converts it. Its errors read on from the key's name.
type reader[T any] func(value any) (T, error)

func bind[T any](key string, field *T, read reader[T]) setting {
	return setting{key, func(value any) (err error) {
		*field, err = read(value)
		return err
	}}
}

const (
	maxReducers = 10_000
	maxSteps    = 1000
	// maxRounds keeps the folders round-NNNNN in order.
	maxRounds = 99_999
	maxCount  = math.MaxInt32
)

func (j *Job) settings() []setting {
	return append([]setting{
		bind("name", &j.Name, text),
		bind("output", &j.Output, checked(checkPath)),
		bind("if_exists", &j.IfExists, oneOf("fail", "skip", "replace")),
		bind("files", &j.Files, listOf(text)),
		bind("archives", &j.Archives, listOf(text)),
		bind("requirements", &j.Requirements, checked(checkPath)),
		bind("setup", &j.Setup, process),
		bind("env", &j.Env, variables),
		bind("pass_env", &j.PassEnv, listOf(variableName)),
		bind("attempts", &j.Attempts, between(1, maxCount)),
		bind("speculate", &j.Speculate, boolean),
		bind("task_memory", &j.TaskMemory, size),
		bind("incremental", &j.Incremental, boolean),
		bind("observe", &j.Observe, boolean),
		bind("sandbox", &j.Sandbox, boolean),
		bind("priority", &j.Priority, between(-maxCount, maxCount)),
		bind("max_running", &j.MaxRunning, between(1, maxCount)),
		bind("idle_timeout", &j.IdleTimeout, duration),
		bind("timeout", &j.Timeout, duration),
		bind("ok_exit_codes", &j.OKExitCodes, nonEmpty(listOf(between(0, 255)))),
		bind("sort_buffer", &j.SortBuffer, size),
		bind("spill_at", &j.SpillAt, share),
	}, j.unattendedSettings()...)
}

func (s *Step) settings() []setting {
	return []setting{
		bind("reducer", &s.Reducer, reduction),
		bind("combiner", &s.Combiner, reduction),
		bind("reducers", &s.Reducers, between(0, maxReducers)),
		bind("separator", &s.Separator, separator),
		bind("key_fields", &s.KeyFields, between(1, maxCount)),
		bind("sort", &s.Sort, text),
		bind("drop_key", &s.DropKey, boolean),
		bind("compress", &s.Compress, oneOf("gzip", "zstd")),
		bind("total_order", &s.TotalOrder, boolean),
		bind("output_by_first_field", &s.OutputByFirstField, boolean),
		bind("stop_early", &s.StopEarly, boolean),
		{"side", s.readSides},
		{"repeat", s.readRepeat},
		later("source"),
	}
}

// ownSettings are those that a [[step]] has under the same names as the job.
func (s *Step) ownSettings() []setting {
	return []setting{bind("name", &s.Name, stepName), bind("env", &s.Env, variables)}
}

func (r *Repeat) settings() []setting {
	return []setting{
		bind("max", &r.Max, between(1, maxRounds)),
		bind("until_zero", &r.UntilZero, counterName),
		bind("feeds", &r.Feeds, text),
		bind("from", &r.From, stepReference),
		bind("keep", &r.Keep, oneOf("last", "all")),
	}
}

func (s *Source) settings() []setting {
	return []setting{
		bind("input", &s.Input, nonEmpty(listOf(text))),
		bind("allow_missing", &s.AllowMissing, boolean),
		bind("exclude", &s.Exclude, listOf(checked(checkPattern))),
		bind("raw", &s.Raw, boolean),
		bind("live", &s.Live, boolean),
		bind("mapper", &s.Mapper, process),
		bind("format", &s.Format, oneOf("lines", "csv", "paths")),
		bind("csv_delimiter", &s.CSVDelimiter, csvDelimiter),
		bind("header", &s.Header, oneOf("skip", "repeat")),
		bind("title_lines", &s.TitleLines, between(0, maxCount)),
		bind("record_delimiter", &s.RecordDelimiter, delimiter),
		bind("encoding", &s.Encoding, text),
		bind("split_size", &s.SplitSize, size),
		bind("lines_per_task", &s.LinesPerTask, between(1, maxCount)),
		bind("pack", &s.Pack, boolean),
		bind("skip_bad_lines", &s.SkipBadLines, between(0, maxCount)),
	}
}
