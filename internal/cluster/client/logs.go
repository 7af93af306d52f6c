package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice/internal/protocol"
)

const (
	// logTimeout limits the download of one log, which is at most 2 MiB.
	logTimeout      = 5 * time.Second
	executorsAtOnce = 32
)

// A Log is what an attempt's commands wrote to stderr.
type Log struct {
	// If the job's attempts do not include this one, only its step, stage, round, task and number are set.
	protocol.Attempt
	// Read returns the text. The error matches fs.ErrNotExist if the log has expired since it was listed.
	Read func(context.Context) ([]byte, error)
}

// Logs lists a job's logs in task order. The logs of running attempts are still on their executors; if one of
// those does not answer, unreachable is set, and only what the history has of its logs is listed.
func (c *Catalog) Logs(ctx context.Context, job protocol.Job, attempts []protocol.Attempt) (logs []Log, unreachable, err error) {
	id := job.Status.ID
	// Ask the executors first: each copies a log to the history before deleting it, so none is missed.
	addresses, unreachable := c.liveLogs(ctx, id, attempts)
	stored, err := c.History.LogNames(ctx, id)
	if err != nil {
		return nil, unreachable, err
	}
	for _, name := range stored {
		if _, live := addresses[name]; !live { // The history has only the end of a log that is still on its executor.
			addresses[name] = ""
		}
	}
	known, ofStage := map[string]protocol.Attempt{}, map[int]protocol.Attempt{}
	for _, attempt := range attempts {
		known[attempt.LogName()], ofStage[attempt.Stage] = attempt, attempt
	}
	for name := range addresses {
		attempt, ok := protocol.ParseLogName(name)
		if !ok {
			continue
		}
		attempt.Step, attempt.Sample = ofStage[attempt.Stage].Step, ofStage[attempt.Stage].Sample
		attempt = cmp.Or(known[name], attempt)
		logs = append(logs, Log{attempt, func(ctx context.Context) ([]byte, error) { return c.readLog(ctx, addresses[name], id, name) }})
	}
	slices.SortFunc(logs, func(a, b Log) int {
		return cmp.Or(a.Stage-b.Stage, a.Round-b.Round, cmp.Compare(a.Kind, b.Kind), a.Index-b.Index, a.Number-b.Number)
	})
	return logs, unreachable, nil
}

// liveLogs maps the name of each running attempt's log to its executor's address.
func (c *Catalog) liveLogs(ctx context.Context, id string, attempts []protocol.Attempt) (addresses map[string]string, unreachable error) {
	executors := map[string]string{}
	for _, attempt := range attempts {
		if c.Cluster != nil && attempt.State == protocol.AttemptRunning {
			executors[attempt.Address] = attempt.Executor
		}
	}
	addresses = map[string]string{}
	var mu sync.Mutex
	var requests errgroup.Group
	requests.SetLimit(executorsAtOnce)
	for address, executor := range executors {
		requests.Go(func() error {
			var names []string
			list, err := c.Cluster.callExecutor(ctx, logTimeout, http.MethodGet, address+protocol.LogsPath+id+"/")
			if err == nil {
				err = json.Unmarshal(list, &names)
			}
			if err != nil {
				return fmt.Errorf("the logs of running attempts on %s are out of reach: %w", executor, err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				addresses[name] = address
			}
			return nil
		})
	}
	return addresses, requests.Wait()
}

// ErrExecutorSilent comes with as much of a running attempt's log as the history has, if its executor does not answer.
var ErrExecutorSilent = errors.New("the attempt's executor does not answer")

// Log reads one log. The error for one that is not there matches fs.ErrNotExist.
func (c *Catalog) Log(ctx context.Context, id, name string, attempts []protocol.Attempt) ([]byte, error) {
	for _, attempt := range attempts {
		if c.Cluster != nil && attempt.State == protocol.AttemptRunning && attempt.LogName() == name {
			return c.readLog(ctx, attempt.Address, id, name)
		}
	}
	return c.History.Log(ctx, id, name)
}

func (c *Catalog) readLog(ctx context.Context, address, id, name string) ([]byte, error) {
	if address == "" {
		return c.History.Log(ctx, id, name)
	}
	text, err := c.Cluster.callExecutor(ctx, logTimeout, http.MethodGet, address+protocol.LogsPath+id+"/"+name)
	if err == nil {
		return text, nil
	}
	text, storedErr := c.History.Log(ctx, id, name)
	if errors.Is(err, fs.ErrNotExist) {
		return text, storedErr
	}
	return text, fmt.Errorf("%w: %w", ErrExecutorSilent, err)
}

// callExecutor makes a request with no body, and returns the body of the response.
func (c *Client) callExecutor(ctx context.Context, timeout time.Duration, method, url string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.options.HTTP.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	switch response.StatusCode {
	case http.StatusOK:
		return body, err
	case http.StatusNotFound:
		return nil, fs.ErrNotExist
	}
	return nil, fmt.Errorf("%s: %.1000s", response.Status, bytes.TrimSpace(body))
}
