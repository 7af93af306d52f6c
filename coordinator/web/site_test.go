package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sluice/internal/cluster/client"
	"sluice/internal/cluster/history"
	"sluice/internal/cluster/httpauth"
	"sluice/internal/protocol"
)

const (
	token = "the-secret"
	jobID = "aaaaaaaa-0000-4000-8000-000000000000"
)

var submitted = time.Date(2026, 12, 24, 0, 0, 0, 0, time.UTC)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSite shows a local history with one job, whose process has ended.
func newSite(t testing.TB, status protocol.FullStatus, attempts []protocol.Attempt) *Site {
	store := history.InFolder(t.TempDir())
	status.ID = jobID
	check(t, store.Finish(t.Context(), protocol.Job{Status: status, Submitted: submitted}, attempts, nil))
	server, err := httpauth.Listen(httpauth.Options{Address: "127.0.0.1:0", Token: token, State: func() string { return "serving" }})
	check(t, err)
	t.Cleanup(server.Close)
	site := NewSite(server, nil, nil)
	site.SetCatalog(&client.Catalog{History: store})
	return site
}

// ask takes a method and a path, and headers as "Name: value".
func ask(site *Site, line string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:1"+path, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	answer := httptest.NewRecorder()
	site.server.Public.ServeHTTP(answer, request)
	return answer
}

const withToken = "Authorization: Bearer " + token

// get reads JSON about the job, and gives its size.
func get(t testing.TB, site *Site, path string, into any) int {
	t.Helper()
	answer := ask(site, "GET /api/v1/jobs/aaaa"+path, withToken)
	if answer.Code != http.StatusOK {
		t.Fatalf("%s: status %d: %s", path, answer.Code, answer.Body)
	}
	check(t, json.Unmarshal(answer.Body.Bytes(), into))
	return answer.Body.Len()
}

func TestAuthentication(t *testing.T) {
	site := newSite(t, protocol.FullStatus{State: protocol.Succeeded}, nil)
	_, key, _ := strings.Cut(site.SignInLink(), "key=")
	set := ask(site, "GET /signin?key="+key).Header().Get("Set-Cookie")
	if strings.Contains(key+set, token) || !strings.Contains(set, "HttpOnly") {
		t.Fatalf("the key %s sets the cookie %s", key, set)
	}
	pair, _, _ := strings.Cut(set, ";")
	cookie, expired := "Cookie: "+pair, site.signer.sign(linkPurpose, time.Now().Add(-time.Second))
	_, signature, _ := strings.Cut(expired, "-")
	const list, kill = "GET /api/v1/jobs", "POST /api/v1/jobs/last/kill"
	for _, c := range []struct {
		want    int
		request []string
	}{
		{200, []string{"GET /healthz"}},
		{401, []string{"GET /"}},
		{401, []string{list}},
		{401, []string{kill}},
		{401, []string{"POST /signin"}},
		{401, []string{list, "Authorization: Bearer wrong"}},
		{401, []string{"GET /signin?key=" + expired}},
		{401, []string{"GET /signin?key=9999999999-" + signature}},
		{401, []string{"GET /signin?key=" + signer("another").sign(linkPurpose, time.Now().Add(time.Hour))}},
		{401, []string{list, "Cookie: " + site.cookieName() + "=" + key}},
		{401, []string{"GET /anything/else", cookie}},
		{200, []string{list, withToken}},
		{200, []string{list, "Authorization: Bearer " + key}},
		{200, []string{list, cookie, "Sec-Fetch-Site: same-origin"}},
		{200, []string{"GET /jobs/last", cookie, "Sec-Fetch-Site: cross-site"}},
		{403, []string{list, cookie, "Sec-Fetch-Site: cross-site"}},
		{403, []string{kill, cookie, "Sec-Fetch-Site: same-site"}},
		{403, []string{kill, cookie, "Origin: http://127.0.0.1:2"}},
		{409, []string{kill, cookie, "Origin: http://127.0.0.1:1"}},
		{403, []string{list, cookie, "Host: rebound.example:1"}},
		{401, []string{list, cookie, "Host: localhost:1"}},
		{200, []string{list, withToken, "Host: proxy.example"}},
		{401, []string{"GET /api/v1/jobs/last/kill", cookie}},
		{404, []string{"GET /api/v1/jobs/bbbb", cookie}},
		{404, []string{"GET /api/v1/jobs/last/logs/job.json", cookie}},
		{404, []string{"GET /api/v1/jobs/last/logs/0.map-00000.1.log", cookie}},
		{400, []string{list + "?limit=-1", cookie}},
		{400, []string{"GET /api/v1/jobs/last/attempts?sort=up", cookie}},
		{400, []string{"GET /api/v1/jobs/last/timeline?from=2&to=1", cookie}},
		{400, []string{"GET /api/v1/jobs/last/timeline?width=NaN", cookie}},
		{200, []string{list + "?offset=9", cookie}},
		{403, []string{"POST /api/v1/schedules/a/pause", cookie}},
		{403, []string{"POST /api/v1/schedules/a/resume", "Authorization: Bearer " + key}},
		{403, []string{"POST /api/v1/schedules/a/runs/b/resume", cookie}},
		{403, []string{"GET /api/v1/jobs/last/result/file?name=part-00000", cookie}},
		{404, []string{"POST /api/v1/schedules/a/pause", withToken}},
		{403, []string{"POST /api/v1/schedules/a/pause", withToken, "Sec-Fetch-Site: cross-site"}},
		{409, []string{"GET /api/v1/jobs/last/result", cookie}},
	} {
		if answer := ask(site, c.request[0], c.request[1:]...); answer.Code != c.want {
			t.Errorf("%q: status %d, want %d: %s", c.request, answer.Code, c.want, answer.Body)
		}
	}
	if policy := ask(site, "GET /", cookie).Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("a page's policy is %q", policy)
	}
}

func TestSigningInReturnsToThePageThatWasWanted(t *testing.T) {
	site := newSite(t, protocol.FullStatus{State: protocol.Succeeded}, nil)
	_, key, _ := strings.Cut(site.SignInLink(), "key=")
	for first, want := range map[string]string{
		"/jobs/aaaa/attempts?q=a%20b": "/jobs/aaaa/attempts?q=a%20b", "/signin?next=/workspace": "/workspace",
		"/signin?next=//elsewhere.example": "/", "/signin?next=/%5Celsewhere.example": "/", "/signin?next=https://elsewhere.example/jobs": "/",
	} {
		remembered, _, _ := strings.Cut(ask(site, "GET "+first).Header().Get("Set-Cookie"), ";")
		if got := ask(site, "GET /signin?key="+key, "Cookie: "+remembered).Header().Get("Location"); got != want {
			t.Errorf("after %s, signing in leads to %q, want %q", first, got, want)
		}
	}
}

func TestAProofNeedsTheTokenAndAFreshChallenge(t *testing.T) {
	k := signer(token)
	prove := func(secret, challenge string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte("sluice sign-in " + challenge))
		return hex.EncodeToString(mac.Sum(nil))
	}
	fresh, old := k.sign(challengePurpose, time.Now().Add(time.Minute)), k.sign(challengePurpose, time.Now().Add(-time.Second))
	if !k.proves(fresh, prove(token, fresh)) || k.proves(fresh, prove("other", fresh)) || k.proves(old, prove(token, old)) || k.valid(linkPurpose, fresh) {
		t.Error("only the token's answer to a fresh challenge may sign in")
	}
}

func TestTheAttemptsOfARunThatDiedAreLost(t *testing.T) {
	site := newSite(t, protocol.FullStatus{State: protocol.Running, Elapsed: time.Minute}, []protocol.Attempt{{State: protocol.AttemptRunning, Started: submitted}})
	var attempts []listedAttempt
	if get(t, site, "/attempts", &attempts); len(attempts) != 1 || attempts[0].State != protocol.AttemptLost || attempts[0].Seconds != 60 || !strings.Contains(attempts[0].Error, "died") {
		t.Errorf("the attempts are %+v", attempts)
	}
}
