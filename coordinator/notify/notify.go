// Package notify sends a job's final status to a URL, to a command, or to both. Call Send. The JSON includes a message
// that Slack, Mattermost and Discord show as it is (message.go). The URL is often a secret, so errors from this package
// show only its host.
package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A retryPolicy says how often a notification is tried. Each try may last for tryFor, and the pause between tries
// doubles.
type retryPolicy struct {
	tries          int
	tryFor, pause  time.Duration
	commandTimeout time.Duration
}

// usual is the default policy. Its tries span enough time for the receiver to restart.
var usual = retryPolicy{tries: 4, tryFor: 5 * time.Second, pause: 500 * time.Millisecond, commandTimeout: 30 * time.Second}

// maxRetryAfter bounds, in seconds, how long a receiver's Retry-After may delay a job's end.
const maxRetryAfter = 30

// Send sends a job's status, if the notify settings ask for it. Its error is worded as a warning for the job. An unset
// url_env is an error even when there is nothing to send, so that users find out before a failure goes unreported.
func Send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	return usual.send(ctx, to, status)
}

func (p retryPolicy) send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	if to == nil || !wanted(to, status) {
		return Check(to)
	}
	body, err := payload(status)
	if err != nil {
		return asWarning(to.Receiver(), err)
	}
	address, err := addressOf(to)
	if address != "" {
		err = p.retry(ctx, address, body)
	}
	err = asWarning(to.Receiver(), err)
	if len(to.Command) > 0 {
		err = errors.Join(err, asWarning("its command", p.run(ctx, to, body)))
	}
	return err
}

// Check returns the warning that Send would give if the URL is unset or invalid in this process.
func Check(to *plan.Notify) error {
	if to == nil {
		return nil
	}
	_, err := addressOf(to)
	return asWarning(to.Receiver(), err)
}

const warningStart = "could not notify "

func asWarning(receiver string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%s: %w", warningStart, receiver, err)
}

// IsWarning reports whether one of a job's warnings came from this package.
func IsWarning(warning string) bool { return strings.HasPrefix(warning, warningStart) }

// wanted reports whether the notify settings ask for this status. As with exit codes, a skipped job is a success and a
// killed one a failure.
func wanted(to *plan.Notify, status protocol.Status) bool {
	switch {
	case status.State == protocol.Succeeded || status.State == protocol.Skipped:
		return to.OnSuccess
	case to.RetryFollows && status.Retryable(), to.ChangeReruns && status.Error != nil && status.Error.InputChanged:
		return false
	default:
		return to.OnFailure && (to.LastError == "" || to.LastError != status.ErrorSummary())
	}
}

// addressOf returns the URL to post to, or "" if there is only a command.
func addressOf(to *plan.Notify) (string, error) {
	address := to.URL
	if to.URLEnv != "" {
		address = strings.TrimSpace(os.Getenv(to.URLEnv))
		if address == "" {
			host, _ := os.Hostname() // The message is still useful without the host's name.
			return "", fmt.Errorf("the variable is not set for sluice on %s", host)
		}
	} else if address == "" && len(to.Command) > 0 {
		return "", nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("it is not an http:// or https:// URL")
	}
	return address, nil
}

func (p retryPolicy) retry(ctx context.Context, address string, body []byte) error {
	tries := 0
	_, err := backoff.Retry(ctx, func() (any, error) {
		tries++
		return nil, p.post(ctx, address, body)
	}, backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: p.pause, Multiplier: 2, MaxInterval: time.Minute}), backoff.WithMaxTries(uint(p.tries)))
	if err != nil && tries == p.tries {
		return fmt.Errorf("%w (tried %d times)", err, tries)
	}
	return err
}

// post makes one try. It marks the errors that a retry cannot fix as permanent.
func (p retryPolicy) post(ctx context.Context, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(withoutURL(err))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice")
	request.Close = true
	// Following a redirect would usually turn the post into a GET, which looks like success.
	client := http.Client{Timeout: p.tryFor, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	_ = response.Body.Close() // Only the status matters.
	code := response.StatusCode
	err = fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // Without one, the usual pause applies.
	switch {
	case code/100 == 2:
		return nil
	case code < 500 && code != http.StatusTooManyRequests && code != http.StatusRequestTimeout:
		return backoff.Permanent(err)
	case seconds > 0:
		return fmt.Errorf("%w; %w", err, backoff.RetryAfter(min(seconds, maxRetryAfter)))
	}
	return err
}

func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}
