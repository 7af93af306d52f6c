// Package settings reads the settings that describe a machine and its cluster, from flags, SLUICE_*
// variables and sluice.toml. A job's own settings are in its job file, which package conf reads.
//
// A command calls AddFlags with its Role, and Resolve once the flags are parsed. Open then connects
// to the cluster, or to the history of local runs.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"sluice/conf"
	"sluice/executor/machine"
	"sluice/internal/cluster/bus"
	"sluice/internal/cluster/history"
	"sluice/internal/fault"
)

// Settings describe a machine and its cluster. Each comes from its flag, or else SLUICE_<FLAG>, or else
// sluice.toml. A zero field means the default.
type Settings struct {
	// Cluster is empty for a local run.
	Cluster, TokenFile, Credentials string
	TLSCert, TLSKey, TLSCA          string
	Reattach                        time.Duration

	machine.Resources
	Scratch   string
	Keep      history.Limits
	CacheSize int64

	Data, Share                   []string
	Listen, Advertise, Name, Rack string
	NATS, HTTP                    string
	Replicas                      int
	Lease, LostAfter, IdleExit    time.Duration

	Pools        map[string]float64
	PreemptAfter time.Duration

	logLevel *zerolog.Level
	config   string
	// token is the value of SLUICE_TOKEN.
	token string
	role  Role
	// typed holds the names of the flags given on the command line.
	typed    map[string]bool
	resolved bool
	// launchFlag is set by Launch, and hostFlags is what HostFlags returns.
	launchFlag string
	hostFlags  []string
	// onWaiting is set by AwaitRestart.
	onWaiting func(bus.Endpoint)
}

// A Role is a kind of command. It decides which settings the command accepts.
type Role uint8

// The roles.
const (
	Client Role = 1 << iota // Queries a cluster or the local history.
	Runner                  // Runs jobs, locally or on a cluster.
	Coordinator
	Executor
	UI         // Serves the web pages of local runs.
	CacheAdmin // Shows or clears the cache of local runs.
	everyRole  = Client | Runner | Coordinator | Executor | UI
)

// tables names the sluice.toml table of each role that has one.
var tables = map[Role]string{Coordinator: "coordinator", Executor: "executor"}

// AddFlags binds the settings of a role to flags.
func (s *Settings) AddFlags(flags *pflag.FlagSet, role Role) {
	s.role, s.typed = role, map[string]bool{}
	for _, setting := range s.table(role) {
		flags.Func(setting.name, fmt.Sprintf("%s [$%s]", setting.usage, setting.variable()), func(value string) error {
			s.typed[setting.name] = true
			if slices.Contains(hostSettings, setting.name) {
				s.hostFlags = append(s.hostFlags, "--"+setting.name+"="+value)
			}
			noteClusterFlag(flags, setting.name, value)
			return setting.set(value)
		})
	}
	flags.Func("config", "read settings from `FILE`; default: sluice.toml in ~/.config/sluice or /etc/sluice [$SLUICE_CONFIG]", func(value string) error {
		s.config = value
		noteClusterFlag(flags, "config", value)
		return nil
	})
}

// Resolve reads the environment and sluice.toml for each setting that no flag set. A second call does nothing.
func (s *Settings) Resolve() error {
	if s.resolved {
		return nil
	}
	s.resolved, s.token = true, strings.TrimSpace(os.Getenv(tokenVariable))
	config, folder, err := s.readConfig()
	if err != nil {
		return fault.New(fault.Refused, "%w", err)
	}
	for _, setting := range s.table(s.role) {
		value, inEnvironment := os.LookupEnv(setting.variable())
		switch {
		case s.typed[setting.name], setting.name == "token-file" && value == "" && s.token != "":
		case value != "":
			err = setting.setFromVariable(value)
		case inEnvironment && setting.name == "cluster": // An empty SLUICE_CLUSTER forces a local run.
		default:
			if setting.name == "gpus" && config.Has(tables[s.role&^Runner], setting.name) {
				s.GPUs = []string{} // An empty list says that there are none.
			}
			err = setting.setFromFile(config, tables[s.role&^Runner], folder)
		}
		if err != nil {
			return fault.New(fault.Refused, "%w", err)
		}
	}
	// Unset these variables if their URL may hold a password, because a job can pass this process's whole environment
	// to its commands.
	for _, variable := range []string{"SLUICE_CLUSTER", "SLUICE_NATS"} {
		if strings.Contains(os.Getenv(variable), "@") {
			_ = os.Unsetenv(variable) // It fails only for a malformed name.
		}
	}
	return s.dropClusterIfLaunching()
}

func (s *Settings) readConfig() (config conf.Config, folder string, err error) {
	flags := map[string][]string{"": s.names(everyRole)}
	for role, table := range tables {
		flags[table] = s.names(role)
	}
	path := cmp.Or(s.config, os.Getenv("SLUICE_CONFIG"))
	if path == "" {
		path = findConfig()
	}
	if path != "" {
		config, err = conf.ReadConfig(path, flags)
	}
	return config, filepath.Dir(path), err
}

func findConfig() string {
	for _, path := range []string{xdgPath("XDG_CONFIG_HOME", ".config", "sluice.toml"), "/etc/sluice/sluice.toml"} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// HasFlag reports whether a setting was given on the command line.
func (s *Settings) HasFlag(name string) bool { return s.typed[name] }

func (s *Settings) names(role Role) (names []string) {
	for _, setting := range s.table(role) {
		names = append(names, setting.name)
	}
	return slices.Compact(names)
}

// A setting is one option, available as a flag, an environment variable and a key in sluice.toml.
type setting struct {
	name  string
	roles Role
	usage string
	value
}

// A value parses text into one field of Settings.
type value struct {
	set func(string) error
	// In sluice.toml, a path is relative to that file. A list may be set several times.
	isPath, isList bool
	// setEntry is set if sluice.toml may give the value as a table of numbers.
	setEntry func(name, number string) error
}

func (s setting) variable() string {
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(s.name, "-", "_"))
}

func (s setting) setFromVariable(text string) error {
	values := []string{text}
	if s.isList {
		values = filepath.SplitList(text)
	}
	for _, value := range values {
		if err := s.set(value); err != nil {
			return fmt.Errorf("%s: %w", s.variable(), err)
		}
	}
	return nil
}

func (s setting) setFromFile(config conf.Config, table, folder string) error {
	if s.setEntry != nil {
		if isTable, err := config.ApplyEntries(table, s.name, s.setEntry); isTable {
			return err
		}
	}
	return config.Apply(table, s.name, s.fromFileIn(folder))
}

func (s setting) fromFileIn(folder string) func(string, bool) error {
	return func(value string, listed bool) error {
		if listed && !s.isList {
			return errors.New("expected one value, not a list")
		}
		if inHome, ok := strings.CutPrefix(value, "~/"); ok && s.isPath {
			home, err := os.UserHomeDir()
			if err != nil {
				return err
			}
			value = filepath.Join(home, inHome)
		} else if s.isPath && value != "" && !filepath.IsAbs(value) {
			value = filepath.Join(folder, value)
		}
		return s.set(value)
	}
}
