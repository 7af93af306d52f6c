package main

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"sluice/internal/fault"
	"sluice/internal/frontend/calendar"
	"sluice/internal/frontend/jobfile"
	"sluice/internal/plan"
)

// addTemplateFlags adds the flags that give a run's templates their values.
func addTemplateFlags(flags *pflag.FlagSet, overrides *jobfile.Overrides) {
	addSetFlag(flags, overrides)
	addAtFlag(flags, overrides)
}

func addAtFlag(flags *pflag.FlagSet, overrides *jobfile.Overrides) {
	addTimeFlag(flags, &overrides.At, "at", "take `TIME`, such as 2026-12-24 or 2026-12-24T02:15, for {{date}}; default: now")
}

func addSetFlag(flags *pflag.FlagSet, overrides *jobfile.Overrides) {
	flags.StringArrayVar(&overrides.Set, "set", nil, "give a template's parameter its value, as `NAME=VALUE`; may be repeated")
}

// addTimeFlag stores a flag's text, which readTime parses once the job's time zone is known. An empty value is an
// error: it is most likely an unset shell variable, and must not be taken to mean now.
func addTimeFlag(flags *pflag.FlagSet, text *string, name, usage string) {
	flags.Func(name, usage, func(value string) error {
		*text = value
		if value == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}

// readTime reads the text of a time flag in a job's zone.
func readTime(job *plan.Job, flag, text string) (at time.Time, err error) {
	zone, err := time.LoadLocation(job.Timezone)
	if err == nil {
		at, err = calendar.Parse(text, zone)
	}
	if err != nil {
		return at, fault.New(fault.Refused, "%s %q: %w", flag, text, err)
	}
	return at, nil
}
