package notify

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/protocol"
)

var (
	hasty  = retryPolicy{tries: 3, tryFor: time.Minute, pause: time.Millisecond, commandTimeout: time.Minute}
	failed = protocol.Status{ID: "1", State: protocol.Failed}
)

func TestRetries(t *testing.T) {
	for _, c := range []struct {
		answers []int
		want    string
	}{
		{[]int{204}, ""},
		{[]int{503, 429, 200}, ""},
		{[]int{500, 500, 502}, "502 Bad Gateway (tried 3 times)"},
		{[]int{404}, "404 Not Found"},
		{[]int{302}, "302 Found"},
	} {
		var posts atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var body struct{ State string }
			if err := json.NewDecoder(r.Body).Decode(&body); err != nil || body.State != "failed" || r.Header.Get("Content-Type") != "application/json" {
				t.Errorf("got %s %+v, %v", r.Method, body, err)
			}
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.answers[min(int(posts.Add(1)), len(c.answers))-1])
		}))
		err := hasty.send(t.Context(), &plan.Notify{URL: server.URL, OnFailure: true}, failed)
		server.Close()
		if int(posts.Load()) != len(c.answers) || (err == nil) != (c.want == "") || err != nil && !strings.HasSuffix(err.Error(), c.want) {
			t.Errorf("%v: %d posts, %v", c.answers, posts.Load(), err)
		}
	}
}

func TestErrorsKeepTheSecret(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer silent.Close()
	host := strings.TrimPrefix(silent.URL, "http://")
	brief := retryPolicy{tries: 2, tryFor: 20 * time.Millisecond}
	for _, address := range []string{"http://me:secret@" + host + "/secret?secret", "https://" + host + "/secret", "http://" + host + "/secret%zz", "secret", ""} {
		t.Setenv("HOOK", address)
		for _, to := range []*plan.Notify{{URL: address, OnFailure: true}, {URLEnv: "HOOK", OnFailure: true}} {
			if err := brief.send(t.Context(), to, failed); err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("%+v with %q: got %v", *to, address, err)
			}
		}
	}
}

func TestWanted(t *testing.T) {
	for state, isFailure := range map[protocol.State]bool{protocol.Succeeded: false, protocol.Skipped: false, protocol.Failed: true, protocol.Killed: true} {
		if wanted(&plan.Notify{OnFailure: true}, protocol.Status{State: state}) != isFailure || wanted(&plan.Notify{OnSuccess: true}, protocol.Status{State: state}) == isFailure {
			t.Errorf("%s is on the wrong side", state)
		}
	}
}

func TestAScheduleHoldsBackNeedlessAlerts(t *testing.T) {
	broken := protocol.Status{State: protocol.Failed, Error: fault.New(fault.Failed, "it broke")}
	refused := protocol.Status{State: protocol.Failed, Error: fault.New(fault.Refused, "no input")}
	for _, to := range []*plan.Notify{{OnFailure: true, RetryFollows: true}, {OnFailure: true, LastError: "it broke"}} {
		if wanted(to, broken) || !wanted(to, refused) {
			t.Errorf("%+v alerts for the wrong one", *to)
		}
	}
}

func TestRetryAfterIsRespected(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	err := hasty.post(t.Context(), server.URL, nil)
	if wait, ok := errors.AsType[*backoff.RetryAfterError](err); !ok || wait.Duration != 7*time.Second {
		t.Errorf("got %v", err)
	}
}
