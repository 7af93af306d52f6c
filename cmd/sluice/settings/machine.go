package settings

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"sluice/cmd/sluice/local"
)

// Logger returns a logger at --log-level. The last argument is the level to use if that is not set.
func (s *Settings) Logger(w io.Writer, otherwise zerolog.Level) zerolog.Logger {
	console := zerolog.ConsoleWriter{Out: zerolog.SyncWriter(w), NoColor: true, TimeFormat: time.DateTime}
	return zerolog.New(console).Level(*cmp.Or(s.logLevel, &otherwise)).With().Timestamp().Logger()
}

// LogsEnabled reports whether --log-level asks for a log.
func (s *Settings) LogsEnabled() bool { return s.logLevel != nil && *s.logLevel != zerolog.Disabled }

// LocalOptions returns the options for running tasks in this process. Call Resolve first.
func (s *Settings) LocalOptions() local.Options {
	return local.Options{
		Resources: s.Resources, Scratch: s.Scratch, SecretFiles: s.SecretFiles(),
		History: StateFolder(historyFolder), Keep: s.Keep, Cache: CacheFolder(), CacheSize: s.CacheSize, Virtualenvs: VirtualenvFolder(),
	}.WithDefaults()
}

const historyFolder = "history"

// StateFolder returns a path in Sluice's XDG state folder. Like the functions below, it returns ""
// if the user has no home folder.
func StateFolder(name string) string { return xdgPath("XDG_STATE_HOME", ".local/state", name) }

// CacheFolder returns the folder in which local runs keep cache entries and checkpoints.
func CacheFolder() string { return xdgPath("XDG_CACHE_HOME", ".cache", "results") }

// VirtualenvFolder returns the folder in which local runs keep virtualenvs.
func VirtualenvFolder() string { return xdgPath("XDG_CACHE_HOME", ".cache", "virtualenvs") }

func xdgPath(variable, defaultInHome, name string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "sluice", name)
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, defaultInHome, "sluice", name)
	}
	return ""
}
