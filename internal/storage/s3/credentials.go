package s3

import (
	"errors"
	"sync"
	"time"

	"github.com/aws/smithy-go"

	"sluice/internal/fault"
)

// The SDK renews credentials that have a known expiry, such as a role's. Credentials in a file have none, and the
// program that rotates them may be a little late. So when the server refuses credentials, the function named call
// keeps reloading them for as long as renewalWaitFor says.

// credentialsErrorCode returns the error's code if new credentials might fix it, and otherwise "".
func credentialsErrorCode(err error) string {
	api, answered := errors.AsType[smithy.APIError](err)
	if !answered {
		return ""
	}
	switch code := api.ErrorCode(); code {
	case "ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId", "SignatureDoesNotMatch":
		return code
	}
	return ""
}

// An authHistory records whether the server has accepted this process's credentials.
type authHistory struct {
	mu       sync.Mutex
	accepted bool
	// refusedSince is zero unless the last response refused the credentials.
	refusedSince time.Time
}

func (h *authHistory) noteAccepted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.accepted, h.refusedSince = true, time.Time{}
}

// noteRefused returns the time since which every request has been refused. All calls measure their wait from
// that time, so that cleaning up after a failure does not wait again for each request.
func (h *authHistory) noteRefused() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusedSince.IsZero() {
		h.refusedSince = time.Now()
	}
	return h.refusedSince
}

func (h *authHistory) everAccepted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.accepted
}

// renewalWaitFor returns how long to wait for new credentials. If none have ever worked, they are probably
// misconfigured, and the user wants the error quickly.
func (s *Store) renewalWaitFor(code string) time.Duration {
	switch {
	case s.auth.everAccepted():
		return s.limits.renewalWait
	case code == "ExpiredToken":
		return s.limits.renewalWait / 30
	}
	return 0
}

// explainRefusal returns the error for refused credentials. If they once worked it fails only the attempt, since
// another executor may have fresh ones. Otherwise it fails the job.
func (s *Store) explainRefusal(location, code string) error {
	if s.auth.everAccepted() {
		failed := fault.New(fault.Failed, "%s: the server refused the credentials (%s), and no new ones came", location, code)
		failed.Next = "use a role, credential_process or a credentials file that is kept fresh; keys in the environment cannot be renewed"
		return failed
	}
	refused := fault.New(fault.Refused, "%s: the server refused the credentials (%s)", location, code)
	refused.Next = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every machine of the job"
	return refused
}
