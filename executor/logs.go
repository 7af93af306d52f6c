package executor

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"

	"sluice/internal/protocol"
)

// uploadTimeout is how long an attempt's outcome is delayed for its log to be uploaded.
const uploadTimeout = 5 * time.Second

// openLog starts an attempt's log in LogDir/JOB. If there is a History, the log moves there after the attempt
// ends. Until then the History gets a copy of its end, which outlives this machine.
func (e *Executor) openLog(ctx context.Context, id protocol.AttemptID) *attemptLog {
	name := protocol.Attempt{Stage: id.Stage, Round: id.Round, Kind: id.Kind, Index: id.Index, Number: id.Number}.LogName()
	log := &attemptLog{path: filepath.Join(e.options.LogDir, id.Job, name)}
	if e.options.History != nil {
		log.share = func(end []byte) {
			ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
			defer cancel()
			_ = e.options.History.PutLog(ctx, id.Job, name, end) // The whole log follows when the attempt ends.
		}
	}
	e.openLogs.Store(log.path, nil)
	return log
}

func (e *Executor) closeLog(ctx context.Context, log *attemptLog) {
	defer e.openLogs.Delete(log.path)
	if err := log.Close(); err != nil {
		e.options.Log.Warn().Err(err).Msg("an attempt's log is incomplete")
	}
	if e.options.History == nil || log.file == nil {
		return
	}
	// Upload even if the attempt was cancelled, since its log may explain why.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uploadTimeout)
	defer cancel()
	if err := e.uploadLog(ctx, log.path); err != nil {
		e.options.Log.Info().Err(err).Msg("a log stays here until it can be stored")
	}
}

func (e *Executor) uploadLog(ctx context.Context, path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := e.options.History.PutLog(ctx, filepath.Base(filepath.Dir(path)), filepath.Base(path), text); err != nil {
		return err
	}
	return os.Remove(path)
}

// uploadLeftoverLogs stores the logs that could not be stored in time, or that a crash left.
func (e *Executor) uploadLeftoverLogs(ctx context.Context) error {
	jobs, _ := os.ReadDir(e.options.LogDir) // The folder does not exist until a log is written.
	for _, job := range jobs {
		folder := filepath.Join(e.options.LogDir, job.Name())
		for _, name := range logsIn(folder) {
			path := filepath.Join(folder, name)
			if _, open := e.openLogs.Load(path); open {
				continue
			}
			if err := e.uploadLog(ctx, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		_ = os.Remove(folder) // This fails unless the folder is empty.
	}
	return nil
}

func logsIn(folder string) []string {
	names := []string{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if _, isLog := protocol.ParseLogName(entry.Name()); isLog {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (e *Executor) serveLogs(w http.ResponseWriter, r *http.Request) {
	job, name := r.PathValue("job"), r.PathValue("name")
	if _, isLog := protocol.ParseLogName(name); uuid.Validate(job) != nil || (name != "" && !isLog) {
		http.NotFound(w, r)
	} else if name == "" {
		_ = json.NewEncoder(w).Encode(logsIn(filepath.Join(e.options.LogDir, job)))
	} else {
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		http.ServeFile(w, r, filepath.Join(e.options.LogDir, job, name))
	}
}
