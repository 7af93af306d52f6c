package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"sluice/conf"
	"sluice/internal/fault"
)

// leastMemory mostly catches a forgotten unit: --memory 512 is 512 bytes.
const leastMemory = 1 << 20

// A machineFlag describes the machine rather than one run, so it can come from the environment too.
type machineFlag struct {
	name, usage string
	set         func(string) error
	isSet       bool
}

func (f machineFlag) variable() string {
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(f.name, "-", "_"))
}

func (e *Engine) machineFlags() []machineFlag {
	return []machineFlag{
		{"slots", "run `N` tasks at once; default: one for each processor", e.setSlots, e.Slots != 0},
		{"memory", "the `SIZE` of Sluice's own memory, in all; default: 256MiB for each processor in use", e.setMemory, e.Memory != 0},
		{"scratch", "keep working files under `DIR`; default: $TMPDIR", e.setScratch, e.Scratch != ""},
		{"log-level", "log the engine's work from `LEVEL` up: debug, info, warn or error; default: off", e.setLogLevel, e.logLevel != nil},
	}
}

// AddFlags binds the Engine's settings to flags.
func (e *Engine) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVarP(&e.Quiet, "quiet", "q", false, "print no messages unless the job fails")
	for _, flag := range e.machineFlags() {
		flags.Func(flag.name, fmt.Sprintf("%s [$%s]", flag.usage, flag.variable()), flag.set)
	}
}

// readEnvironment fills in what no flag has set.
func (e *Engine) readEnvironment() error {
	for _, flag := range e.machineFlags() {
		value := os.Getenv(flag.variable())
		if flag.isSet || value == "" {
			continue
		}
		if err := flag.set(value); err != nil {
			return fault.New(fault.Refused, "%s is %q: %w", flag.variable(), value, err)
		}
	}
	return nil
}

// mostSlots is far above any machine's processors, and below what its memory and processes allow.
const mostSlots = 4096

func (e *Engine) setSlots(value string) (err error) {
	if e.Slots, err = strconv.Atoi(value); err != nil || e.Slots < 1 || e.Slots > mostSlots {
		return fmt.Errorf("expected a whole number, at least 1 and at most %d", mostSlots)
	}
	return nil
}

func (e *Engine) setMemory(value string) (err error) {
	if e.Memory, err = conf.ParseSize(value); err == nil && e.Memory < leastMemory {
		return errors.New(`expected at least 1MiB; a number without a unit is bytes`)
	}
	return err
}

func (e *Engine) setScratch(value string) error {
	e.Scratch = value
	return nil
}

func (e *Engine) setLogLevel(value string) error {
	level, err := zerolog.ParseLevel(value)
	if value == "off" {
		level, err = zerolog.Disabled, nil
	}
	if err != nil || level == zerolog.NoLevel {
		return errors.New("expected debug, info, warn, error or off")
	}
	e.logLevel = &level
	return nil
}
