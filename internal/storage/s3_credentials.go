package storage

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"sluice/internal/fault"
)

// The SDK renews credentials whose end it knows, such as a role's. Those in a file have no stated
// end, and whatever rotates them may be a little late. So when the server refuses credentials, they
// are read again, for as long as patienceFor says.

// credentialsRefusal gives the code of an error that other credentials may not meet, or "".
func credentialsRefusal(err error) string {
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

// A loginHistory is what the server has made of this process's credentials.
type loginHistory struct {
	mu       sync.Mutex
	accepted bool
	// refusedSince is zero unless the last answer was a refusal.
	refusedSince time.Time
}

func (h *loginHistory) noteAccepted() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.accepted, h.refusedSince = true, time.Time{}
}

// noteRefused gives the time since which every request has been refused. All calls count their wait
// from then, so that the clean-up after a failure does not wait anew at each of its requests.
func (h *loginHistory) noteRefused() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusedSince.IsZero() {
		h.refusedSince = time.Now()
	}
	return h.refusedSince
}

func (h *loginHistory) everAccepted() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.accepted
}

// patienceFor is how long to wait for other credentials. If none have ever worked, then someone is
// likelier to be waiting for the message than about to replace them.
func (s *s3Store) patienceFor(code string) time.Duration {
	switch {
	case s.logins.everAccepted():
		return s.limits.renewalWait
	case code == "ExpiredToken":
		return s.limits.renewalWait / 30
	}
	return 0
}

// reload reads the credentials again, unless another call has replaced the refused client already.
func (s *s3Store) reload(ctx context.Context, refused *s3.Client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == refused {
		_, _ = s.load(ctx) // Their file may be half written. The old client then stays for the next try.
	}
}

// explainRefusal lets a task be tried again, perhaps elsewhere, if the credentials once worked.
func (s *s3Store) explainRefusal(location, code string) error {
	if s.logins.everAccepted() {
		failed := fault.New(fault.Failed, "%s: the server refused the credentials (%s), and no new ones came", location, code)
		failed.Next = "use a role, credential_process or a credentials file that is kept fresh; keys in the environment cannot be renewed"
		return failed
	}
	refused := fault.New(fault.Refused, "%s: the server refused the credentials (%s)", location, code)
	refused.Next = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every machine of the job"
	return refused
}
