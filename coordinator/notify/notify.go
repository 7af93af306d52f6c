// Package notify posts a job's last status to a URL. The URL is often a secret, so no error of this
// package holds more of it than its host.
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

	"sluice/internal/pause"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

// patience is how a post is tried: each try for at most tryFor, with pauses that double.
type patience struct {
	tries         int
	tryFor, pause time.Duration
}

// usual rides out a receiver's restart, and holds up a job's end for 24 seconds at worst.
var usual = patience{tries: 4, tryFor: 5 * time.Second, pause: 500 * time.Millisecond}

// Send posts a status, if to is not nil and asks for it. Its error is worded as a job's warning. An
// unset variable is one even if there is nothing to post, so that it is found before it matters.
func Send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	return usual.send(ctx, to, status)
}

func (p patience) send(ctx context.Context, to *plan.Notify, status protocol.Status) error {
	if to == nil {
		return nil
	}
	address, err := addressOf(to)
	if err == nil && wanted(to, status.State) {
		err = p.retry(ctx, address, status)
	}
	if err != nil {
		return asWarning(to, err)
	}
	return nil
}

// Check gives the warning that Send would for a URL that cannot be had in this process.
func Check(to *plan.Notify) error {
	if to == nil {
		return nil
	}
	if _, err := addressOf(to); err != nil {
		return asWarning(to, err)
	}
	return nil
}

const warningStart = "could not notify "

func asWarning(to *plan.Notify, err error) error {
	return fmt.Errorf("%s%s: %w", warningStart, to, err)
}

// IsWarning reports whether one of a job's warnings came from this package.
func IsWarning(warning string) bool { return strings.HasPrefix(warning, warningStart) }

// wanted follows the exit code: a skipped job is a success, and a killed one a failure.
func wanted(to *plan.Notify, state protocol.State) bool {
	if state == protocol.Succeeded || state == protocol.Skipped {
		return to.OnSuccess
	}
	return to.OnFailure
}

func addressOf(to *plan.Notify) (string, error) {
	address := to.URL
	if to.URLEnv != "" {
		if address = strings.TrimSpace(os.Getenv(to.URLEnv)); address == "" {
			host, _ := os.Hostname() // Without it the message still serves.
			return "", fmt.Errorf("the variable is not set for sluice on %s", host)
		}
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("it is not an http:// or https:// URL")
	}
	return address, nil
}

func (p patience) retry(ctx context.Context, address string, status protocol.Status) error {
	body, err := json.Marshal(status)
	if err != nil {
		return err
	}
	for try, wait := 1, p.pause; ; try, wait = try+1, 2*wait {
		mayPass, err := p.post(ctx, address, body)
		if err == nil || !mayPass {
			return err
		}
		if try == p.tries {
			return fmt.Errorf("%w (tried %d times)", err, try)
		}
		if err := pause.For(ctx, wait); err != nil {
			return err
		}
	}
}

// post makes one try. mayPass says that another could go better.
func (p patience) post(ctx context.Context, address string, body []byte) (mayPass bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return false, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "sluice")
	request.Close = true
	// Following a redirect would mostly turn the post into a GET, which looks like success.
	client := http.Client{Timeout: p.tryFor, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return true, withoutURL(err)
	}
	_ = response.Body.Close() // Only the status matters.
	code := response.StatusCode
	if code/100 == 2 {
		return false, nil
	}
	mayPass = code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout
	return mayPass, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
}

func withoutURL(err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		return inner.Err
	}
	return err
}
