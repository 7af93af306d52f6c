//go:build launch

package ssh

import (
	"crypto/rand"
	"strings"
	"testing"

	"sluice/test/launch/capture"
)

func TestHostsSendEachOtherNothingInTheClear(t *testing.T) {
	s := newSite(t, "a", "b")
	a, b := s.hosts[0], s.hosts[1]
	recording, record := capture.Start(s.Cluster, b.Host), rand.Text()
	s.Write("in", strings.Repeat(record+"\n", 2))
	s.Write("job.toml", `input = "in"
output = "out"
lines_per_task = 1
speculate = false
mapper = 'read -r record; echo >>/tmp/waiting; until [ -e /tmp/go ]; do sleep 0.05; done; seq -f "%g $record" 20000'
reducer = "wc -l"
reducers = 2
`)
	run := s.Client("run", "job.toml", "--ssh", "a,b", "--slots", "1").Start()
	for _, host := range s.hosts {
		s.Await("a map on "+host.Name, func() bool { return len(matches(host, "/tmp/waiting")) > 0 })
	}
	s.openGate("")
	s.wantEnd(run, 0)

	flows, err := recording.Stop(a.Host)
	if err != nil {
		t.Fatal(err)
	}
	if capture.Find(flows, record) || capture.Find(flows, "Bearer ") {
		t.Error("a record or the token is in the capture")
	}
	if !capture.Find(flows, "SSH-2.0-") {
		t.Error("the search misses the greeting that ssh sends in the clear")
	}
	encrypted := 0
	for _, flow := range flows {
		if flow.IsTLS() {
			encrypted += len(flow.Data)
		} else if !strings.HasPrefix(string(flow.Data), "SSH-2.0-") {
			t.Errorf("%s sent something that is neither TLS nor SSH", flow.From)
		}
	}
	if encrypted == 0 {
		t.Error("the hosts never connected to each other")
	}
}
