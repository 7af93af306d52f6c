// Package notify posts a job's final status to a URL, with retries. The URL is often a secret, so errors from this
// package show only its host.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// A retryPolicy gives each try at most tryFor, with pauses between them that double.
type retryPolicy struct {
	tries         int
	tryFor, pause time.Duration
}

// usual outlasts a receiver's restart, and delays a job's end by at most 24 seconds.
var usual = retryPolicy{tries: 4, tryFor: 5 * time.Second, pause: 500 * time.Millisecond}

// Send posts a status if to asks for it. Its error is worded as a warning for the job. An unset url_env is an error
// even when there is nothing to post, so that users find out before a failure goes unreported.
func Send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	return usual.send(ctx, to, status)
}

func (p retryPolicy) send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	if to == nil {
		return nil
	}
	address, err := addressOf(to)
	if err == nil && wanted(to, status.State) {
		err = p.retry(ctx, address, status)
	}
	return asWarning(to, err)
}

// Check returns the warning that Send would give if the URL is unset or invalid in this process.
func Check(to *plan.Notify) error {
	if to == nil {
		return nil
	}
	_, err := addressOf(to)
	return asWarning(to, err)
}

const warningStart = "could not notify "

func asWarning(to *plan.Notify, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%s: %w", warningStart, to, err)
}

// IsWarning reports whether one of a job's warnings came from this package.
func IsWarning(warning string) bool { return strings.HasPrefix(warning, warningStart) }

// wanted reports whether to asks for this state. As with exit codes, skipped is a success and killed is a failure.
func wanted(to *plan.Notify, state protocol.State) bool {
	if state == protocol.Succeeded || state == protocol.Skipped {
		return to.OnSuccess
	}
	return to.OnFailure
}

func addressOf(to *plan.Notify) (string, error) {
	address := to.URL
	if to.URLEnv != "" {
		address = strings.TrimSpace(os.Getenv(to.URLEnv))
		if address == "" {
			host, _ := os.Hostname() // The message is useful without it.
			return "", fmt.Errorf("the variable is not set for sluice on %s", host)
		}
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("it is not an http:// or https:// URL")
	}
	return address, nil
}

func (p retryPolicy) retry(ctx context.Context, address string, status protocol.Status) error {
	body, err := json.Marshal(status)
	if err != nil {
		return err
	}
	tries := 0
	_, err = backoff.Retry(ctx, func() (any, error) {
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
	if code/100 == 2 {
		return nil
	}
	err = fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	if code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		return err
	}
	return backoff.Permanent(err)
}

func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}
