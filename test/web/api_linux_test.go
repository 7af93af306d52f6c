package web

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

var linkPattern = regexp.MustCompile(`sign in to the web pages at ((\S+)/signin\S+)\n`)

// signInLink gives the link that a process prints, and its server's URL.
func signInLink(c *testbed.Cluster, p *testbed.Process) (link, base string) {
	c.Await("a sign-in link", func() bool { return linkPattern.MatchString(p.Stderr()) })
	found := linkPattern.FindStringSubmatch(p.Stderr())
	return found[1], found[2]
}

func fetch(t *testing.T, url, token string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func TestBothDaemonsServeMetricsAndHealth(t *testing.T) {
	c := testbed.New(t)
	coordinator := c.Coordinator("main").Start()
	c.Executor("a", "--slots", "2").Start()
	c.AwaitNode("a", protocol.Live)
	c.Write("in", "x\ny\nx\n")
	c.Write("job.toml", "name = 'a \"b\"'\ninput = 'in'\noutput = 'out'\nreducers = 2\nreducer = 'uniq'\n")
	c.Must("run", "job.toml")
	link, base := signInLink(c, coordinator)
	var nodes []protocol.Node
	c.Ask(&nodes, "nodes")

	for server, lines := range map[string][]string{
		base:             {`sluice_coordinator_leading 1`, `sluice_jobs{state="succeeded"} 1`, `sluice_slots{state="free"} 2`, `sluice_job_last_failed{name="a \"b\""} 0`},
		nodes[0].Address: {`sluice_executor_slots 2`, `sluice_executor_attempts_total{outcome="succeeded"} 4`, `sluice_executor_attempts_under_way 0`},
	} {
		_, text := fetch(t, server+"/metrics", testbed.Token)
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("%s/metrics lacks %s:\n%s", server, line, text)
			}
		}
		for path, want := range map[string]int{"/metrics": http.StatusUnauthorized, "/healthz": http.StatusOK} {
			if code, _ := fetch(t, server+path, ""); code != want {
				t.Errorf("%s%s without the token: status %d, want %d", server, path, code, want)
			}
		}
	}

	_, key, _ := strings.Cut(link, "key=")
	if code, _ := fetch(t, nodes[0].Address+"/metrics", key); code != http.StatusUnauthorized || strings.Contains(coordinator.Stderr(), testbed.Token) {
		t.Errorf("the log gives away more than the pages: an executor answers its key with %d\n%s", code, coordinator.Stderr())
	}
	_, text := fetch(t, base+"/api/v1/jobs/last/attempts", key)
	var attempts []protocol.Attempt // They are a listing, a map and two reduces.
	if err := json.Unmarshal([]byte(text), &attempts); err != nil || len(attempts) != 4 || attempts[2].Lines+attempts[3].Lines != 3 {
		t.Fatalf("the reduces do not add up to the input: %s", text)
	}
	for _, a := range attempts {
		if a.Started.IsZero() || !a.Ended.After(a.Started) {
			t.Errorf("%s ran from %s to %s", a.Task(), a.Started, a.Ended)
		}
	}
}
