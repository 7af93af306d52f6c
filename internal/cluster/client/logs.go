package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/protocol"
)

const (
	// executorTimeout bounds the reading of one log, of at most 2 MiB, from an executor.
	executorTimeout = 10 * time.Second
	executorsAtOnce = 32
)

// A Log is what an attempt's commands wrote to stderr.
type Log struct {
	// Attempt has only its stage, round, task and number, unless it is among the job's attempts.
	protocol.Attempt
	// Read gives the text. Its error matches fs.ErrNotExist if the log has expired since.
	Read func(context.Context) ([]byte, error)
}

// Logs lists a job's logs, in the order in which their tasks run. Those of running attempts are on
// their executors: missed tells of any that could not be asked.
func (c *Catalog) Logs(ctx context.Context, job protocol.Job, attempts []protocol.Attempt) (logs []Log, missed, err error) {
	id := job.Status.ID
	// An executor stores a log before it deletes its own copy, so it is asked first.
	holders, missed := c.heldLogs(ctx, id, attempts)
	stored, err := c.History.LogNames(ctx, id)
	if err != nil {
		return nil, missed, err
	}
	for _, name := range stored {
		holders[name] = ""
	}
	known := map[string]protocol.Attempt{}
	for _, attempt := range attempts {
		known[attempt.LogName()] = attempt
	}
	for name := range maps.Keys(holders) {
		attempt, ok := protocol.ParseLogName(name)
		if !ok {
			continue
		}
		if attempt = cmp.Or(known[name], attempt); attempt.Step == "" && attempt.Stage < len(job.Status.Steps) {
			attempt.Step = job.Status.Steps[attempt.Stage].Name
		}
		logs = append(logs, Log{attempt, func(ctx context.Context) ([]byte, error) { return c.readLog(ctx, holders[name], id, name) }})
	}
	slices.SortFunc(logs, func(a, b Log) int {
		return cmp.Or(a.Stage-b.Stage, a.Round-b.Round, cmp.Compare(a.Kind, b.Kind), a.Index-b.Index, a.Number-b.Number)
	})
	return logs, missed, nil
}

// heldLogs maps the names of logs to the addresses of the executors that have them.
func (c *Catalog) heldLogs(ctx context.Context, id string, attempts []protocol.Attempt) (holders map[string]string, missed error) {
	executors := map[string]string{}
	for _, attempt := range attempts {
		if c.Cluster != nil && attempt.State == protocol.AttemptRunning {
			executors[attempt.Address] = attempt.Executor
		}
	}
	holders = map[string]string{}
	var mu sync.Mutex
	var asks errgroup.Group
	asks.SetLimit(executorsAtOnce)
	for address, executor := range executors {
		asks.Go(func() error {
			var names []string
			list, err := c.Cluster.get(ctx, address+protocol.LogsPath+id+"/")
			if err == nil {
				err = json.Unmarshal(list, &names)
			}
			if err != nil {
				return fmt.Errorf("the logs of running attempts on %s are out of reach: %w", executor, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				holders[name] = address
			}
			return nil
		})
	}
	return holders, asks.Wait()
}

// Log reads one log. The error for one that is not there matches fs.ErrNotExist.
func (c *Catalog) Log(ctx context.Context, id, name string, attempts []protocol.Attempt) ([]byte, error) {
	for _, attempt := range attempts {
		if c.Cluster != nil && attempt.State == protocol.AttemptRunning && attempt.LogName() == name {
			return c.readLog(ctx, attempt.Address, id, name)
		}
	}
	return c.History.Log(ctx, id, name)
}

func (c *Catalog) readLog(ctx context.Context, holder, id, name string) ([]byte, error) {
	if holder != "" {
		if text, err := c.Cluster.get(ctx, holder+protocol.LogsPath+id+"/"+name); !errors.Is(err, fs.ErrNotExist) {
			return text, err
		}
	}
	return c.History.Log(ctx, id, name)
}

// get reads from an executor, never through a proxy.
func (c *Client) get(ctx context.Context, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, executorTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.options.HTTP.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(response.Body)
	case http.StatusNotFound:
		return nil, fs.ErrNotExist
	default:
		return nil, errors.New(response.Status)
	}
}
