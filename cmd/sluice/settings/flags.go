package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"sluice/conf"
	"sluice/internal/cluster/bus"
)

const (
	// minSize catches a forgotten unit: --memory 512 would be 512 bytes.
	minSize = 1 << 20
	// maxSlots catches typos. It is far above any machine's number of processors.
	maxSlots = 4096
	// maxReplicas is JetStream's limit.
	maxReplicas = 5
	// minWeight and maxWeight bound a pool's weight, so that shares can be computed precisely.
	minWeight, maxWeight = 0.001, 1_000_000
)

// table returns the settings that any of the roles accept, in the order of --help.
func (s *Settings) table(roles Role) []setting {
	const daemon, user = Coordinator | Executor, Client | Runner
	return slices.DeleteFunc([]setting{
		{"cluster", user, "use the cluster at `URL`, such as nats://host:4222; default: this machine alone", servers(&s.Cluster)},
		{"cluster", Executor, "join the cluster at `URL`, such as nats://host:4222", servers(&s.Cluster)},
		{"data", Coordinator, "keep the journal, the history and the token in `DIR`; default: ~/.local/state/sluice/coordinator", paths(&s.Data)},
		{"data", Executor, "keep working files in `DIR`; repeat it for more disks; default: ~/.local/state/sluice/executor-NAME", paths(&s.Data)},
		{"listen", Coordinator, "run NATS at `HOST:PORT`; default: 127.0.0.1:4222", address(&s.Listen)},
		{"listen", Executor, "serve map output, logs and shared folders at `HOST:PORT`; default: a free port on 127.0.0.1", address(&s.Listen)},
		{"advertise", Executor, "the `HOST[:PORT]` at which others reach --listen; default: the same", plain(&s.Advertise)},
		{"nats", Coordinator, "use your own NATS at `URL` instead of --listen; several coordinators may", servers(&s.NATS)},
		{"http", Coordinator | UI, "serve the web pages and their API at `HOST:PORT`; default: a free port on 127.0.0.1", address(&s.HTTP)},
		{"name", Executor, "a `NAME` that is unique in the cluster; default: the host's", value{set: s.setName}},
		{"rack", Executor, "the `RACK` that this machine is in", plain(&s.Rack)},
		{"share", Executor, "let node:// reach `DIR`; may be repeated", paths(&s.Share)},
		{"idle-exit", Executor, "drain and exit after this `TIME` without work; default: never", duration(&s.IdleExit, time.Second)},
		{"slots", Runner | Executor, "offer `N` processors to tasks, which take one each unless they set task_cpus; default: all", count(&s.Slots, maxSlots)},
		{"memory", Runner | Executor, "the `SIZE` of Sluice's own memory, in all; default: 256MiB for each processor in use, up to half of the machine's", size(&s.Memory)},
		{"memory-for-tasks", Runner | Executor, "the `SIZE` that tasks may reserve with task_memory, in all; default: the machine's or its cgroup's", size(&s.MemoryForTasks)},
		{"gpus", Runner | Executor, "offer the GPUs in `LIST`, such as 0,1, or none; default: $CUDA_VISIBLE_DEVICES, or else all", value{set: s.AddGPUs, isList: true}},
		{"label", Runner | Executor, "run the steps whose needs name `LABEL`; may be repeated", value{set: s.addLabels, isList: true}},
		{"scratch", Runner, "keep working files under `DIR`; default: $TMPDIR", path(&s.Scratch)},
		{"cache-size", Runner | Executor | CacheAdmin, "keep at most this `SIZE` on this machine for incremental jobs; default: 10GiB", size(&s.CacheSize)},
		{"token-file", everyRole, "read the cluster's secret from `FILE` instead of $SLUICE_TOKEN", path(&s.TokenFile)},
		{"tls-ca", everyRole &^ UI, "use TLS, and trust the authorities in the PEM `FILE`", path(&s.TLSCA)},
		{"tls-cert", everyRole, "use TLS, with the certificate in the PEM `FILE`", path(&s.TLSCert)},
		{"tls-key", everyRole, "the PEM `FILE` with the key of --tls-cert", path(&s.TLSKey)},
		{"nats-creds", everyRole &^ UI, "sign in to your own NATS with the credentials `FILE`", path(&s.Credentials)},
		{"reattach", user, "wait this `TIME` for a coordinator that has gone away; default: 5m", duration(&s.Reattach, time.Second)},
		{"replicas", Coordinator, "keep `N` copies in your own NATS; default: 3 if it is a cluster", count(&s.Replicas, maxReplicas)},
		{"lease", Coordinator, "a standby takes over after this `TIME` of silence; default: 6s", duration(&s.Lease, time.Second)},
		{"lost-after", Coordinator, "redo an executor's work after this `TIME` of silence; default: 10s", duration(&s.LostAfter, 2*time.Second)},
		{"pools", Coordinator, "share the cluster between the pools in `LIST`, such as ads=3,research=1; default: any pool, with weight 1", value{set: s.addPools, setEntry: s.addPool}},
		{"preempt-after", Coordinator, "stop others' tasks for a job that has waited this `TIME` for its priority or its pool's share; default: 15s", duration(&s.PreemptAfter, 0)},
		{"keep", Runner | Coordinator, "keep an ended job in history for this `TIME`; default: 30d", duration(&s.Keep.Age, time.Second)},
		{"keep-jobs", Runner | Coordinator, "keep at most `N` jobs in history; default: 1000", count(&s.Keep.Jobs, math.MaxInt32)},
		{"keep-size", Runner | Coordinator, "keep at most this `SIZE` of logs, and as much of old jobs' files; default: 1GiB", size(&s.Keep.Bytes)},
		{"log-level", Runner, "log the engine's work from `LEVEL` up: debug, info, warn or error; default: off", value{set: s.setLogLevel}},
		{"log-level", daemon, "log from `LEVEL` up: debug, info, warn, error or off; default: info", value{set: s.setLogLevel}},
	}, func(s setting) bool { return s.roles&roles == 0 })
}

func plain(field *string) value {
	return value{set: func(text string) error { *field = text; return nil }}
}

func path(field *string) value { return value{set: plain(field).set, isPath: true} }

func paths(field *[]string) value {
	return value{isPath: true, isList: true, set: func(text string) error {
		if text == "" {
			return errors.New("expected a folder")
		}
		*field = append(*field, text)
		return nil
	}}
}

func servers(field *string) value {
	return value{set: func(text string) (err error) {
		*field = text
		if text != "" {
			_, err = bus.Endpoint{URL: text}.Servers()
		}
		return err
	}}
}

func address(field *string) value {
	return value{set: func(text string) error {
		_, port, _ := net.SplitHostPort(text)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return errors.New("expected HOST:PORT, such as 127.0.0.1:4222, or 0.0.0.0:4222 for every interface")
		}
		*field = text
		return nil
	}}
}

func count(field *int, limit int) value {
	return value{set: func(text string) (err error) {
		if *field, err = strconv.Atoi(text); err != nil || *field < 1 || *field > limit {
			return fmt.Errorf("expected a whole number, at least 1 and at most %d", limit)
		}
		return nil
	}}
}

func size(field *int64) value {
	return value{set: func(text string) (err error) {
		if *field, err = conf.ParseSize(text); err == nil && *field < minSize {
			return errors.New(`expected at least 1MiB; a number without a unit is bytes`)
		}
		return err
	}}
}

func duration(field *time.Duration, minimum time.Duration) value {
	return value{set: func(text string) (err error) {
		if *field, err = conf.ParseDuration(text); err == nil && *field < minimum {
			return fmt.Errorf("expected at least %s", minimum)
		}
		return err
	}}
}

// setName accepts a name that is valid both as the host of a node:// URL and in a folder's name.
func (s *Settings) setName(text string) error {
	const longest = 100
	invalid := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N) && !strings.ContainsRune("._-", r) }
	if text == "" || text[0] == '.' || text[0] == '-' || len(text) > longest || strings.ContainsFunc(text, invalid) {
		return errors.New("expected up to 100 letters, digits, dots, hyphens and underscores, with no dot or hyphen first")
	}
	s.Name = text
	return nil
}

func (s *Settings) addLabels(list string) error {
	for label := range strings.SplitSeq(list, ",") {
		label = strings.TrimSpace(label)
		if err := conf.CheckLabel(label); err != nil {
			return fmt.Errorf("a label %w", err)
		}
		if !slices.Contains(s.Labels, label) {
			s.Labels = append(s.Labels, label)
		}
	}
	return nil
}

func (s *Settings) addPools(list string) error {
	for entry := range strings.SplitSeq(list, ",") {
		at := strings.LastIndex(entry, "=")
		if at < 0 {
			return errors.New("expected NAME=WEIGHT for each pool, such as ads=3,research=1")
		}
		if err := s.addPool(strings.TrimSpace(entry[:at]), strings.TrimSpace(entry[at+1:])); err != nil {
			return err
		}
	}
	return nil
}

func (s *Settings) addPool(name, number string) error {
	if err := conf.CheckLabel(name); err != nil {
		return fmt.Errorf("a pool's name %w", err)
	}
	weight, err := strconv.ParseFloat(number, 64)
	inRange := weight >= minWeight && weight <= maxWeight
	if err != nil || !inRange {
		return fmt.Errorf("the weight of %s must be a number from %v to %d, such as 3, not %.60q", name, minWeight, maxWeight, number)
	}
	if _, twice := s.Pools[name]; twice {
		return fmt.Errorf("the pool %s is listed twice", name)
	}
	if s.Pools == nil {
		s.Pools = map[string]float64{}
	}
	s.Pools[name] = weight
	return nil
}

func (s *Settings) setLogLevel(text string) error {
	level, err := zerolog.ParseLevel(text)
	if text == "off" {
		level, err = zerolog.Disabled, nil
	}
	if err != nil || level == zerolog.NoLevel {
		return errors.New("expected debug, info, warn, error or off")
	}
	s.logLevel = &level
	return nil
}
