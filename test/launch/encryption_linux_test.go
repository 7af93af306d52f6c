//go:build launch

package launch

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http/httputil"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"sluice/internal/protocol"
	"sluice/test/launch/capture"
	"sluice/test/testbed"
)

// twoHosts is a cluster whose coordinator, clients and first executor are on head, and whose second executor is on node.
// All of node's traffic is captured.
type twoHosts struct {
	*testbed.Cluster
	t          *testing.T
	head, node *testbed.Host
	capture    capture.Capture
}

func newTwoHosts(t *testing.T) twoHosts {
	t.Parallel()
	c := testbed.NewSeparated(t)
	h := twoHosts{Cluster: c, t: t, head: c.Host("client"), node: c.Host("node")}
	h.capture = capture.Start(c, h.node)
	return h
}

func (h twoHosts) sluice(host *testbed.Host, name string, args ...string) *testbed.Process {
	return host.Command(name, append([]string{h.Binary()}, args...)...).Start()
}

func (h twoHosts) flows() []capture.Flow {
	flows, err := h.capture.Stop(h.head)
	if err != nil {
		h.t.Fatal(err)
	}
	return flows
}

// runMarkedJob moves the record between the hosts in every way that data travels: as input and output over node://, in
// the shuffle and as a cache entry. The note goes wherever a job's own text does: into its plan, a shipped file and its logs.
func (h twoHosts) runMarkedJob(record, note string) {
	const lines = 4000 // Enough for the shuffle to be compressed.
	var input strings.Builder
	for i := range lines {
		fmt.Fprintf(&input, "%d\t%s\n", i, record)
	}
	for name, host := range map[string]*testbed.Host{"head": h.head, "node": h.node} {
		h.Write(name+"/in", input.String())
		h.sluice(host, name, "executor", "--name", name, "--slots", "1", "--data", h.Data(name), "--share", h.Path(name),
			"--listen", "0.0.0.0:4223", "--advertise", host.IP)
	}
	h.AwaitNode("head", protocol.Live)
	h.AwaitNode("node", protocol.Live)
	h.Write("job/map.sh", fmt.Sprintf("echo %s >&2\nuntil [ -e %s ]; do sleep 0.05; done\ncat\n", note, h.Path("go")))
	h.Write("job/job.toml", fmt.Sprintf(`input = ["node://head%s", "node://node%s"]
output = "node://node%s"
mapper = "sh map.sh"
files = ["map.sh"]
reducers = 2
env = { NOTE = %q }
lines_per_task = %d
incremental = true
if_exists = "replace"
`, h.Path("head/in"), h.Path("node/in"), h.Path("node/out"), note, lines))

	id := strings.TrimSpace(h.Must("submit", "job/job.toml"))
	h.Await("a map to run on each host", func() bool { return strings.Count(h.Must("logs", id), note) == 2 })
	h.Write("go", "")
	h.Must("wait", id)
	h.Must("run", "job/job.toml")
	if h.sluice(h.node, "reader", "fs", "cat", "node://head"+h.Path("head/in")).Wait() != 0 {
		h.t.Fatal("node cannot read a file on head")
	}
	if got := strings.Count(h.Must("fs", "cat", "node://node"+h.Path("node/out/part-*")), record); got != 2*lines {
		h.t.Fatalf("the output has %d records", got)
	}
}

// sendInClear sends the bytes from head to node, as the body of a request that the executor will refuse.
func (h twoHosts) sendInClear(data []byte) {
	h.Write("clear", string(data))
	h.head.Must("curl", "--silent", "--noproxy", "*", "--header", "Expect:", "--data-binary", "@"+h.Path("clear"), "http://"+h.node.IP+":4223/")
}

// packings are the ways in which Sluice would send text, if it did not encrypt.
var packings = map[string]func(io.Writer) io.WriteCloser{
	"plain":  func(w io.Writer) io.WriteCloser { return nopCloser{w} },
	"hex":    func(w io.Writer) io.WriteCloser { return nopCloser{hex.NewEncoder(w)} },
	"base64": func(w io.Writer) io.WriteCloser { return base64.NewEncoder(base64.StdEncoding, w) },
	"gzip":   func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"s2":     func(w io.Writer) io.WriteCloser { return s2.NewWriter(w) },
	"zstd": func(w io.Writer) io.WriteCloser {
		packer, _ := zstd.NewWriter(w) // It fails only for a bad option.
		return packer
	},
	"chunked": func(w io.Writer) io.WriteCloser {
		_, _ = io.WriteString(w, "Transfer-Encoding: chunked\r\n\r\n")
		return httputil.NewChunkedWriter(w)
	},
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// pack writes the marker's halves first, so that a compressor stores the whole as references to them.
func pack(packing, marker string) []byte {
	var packed bytes.Buffer
	packer, half := packings[packing](&packed), len(marker)/2
	for _, text := range []string{strings.Repeat(marker[half:]+" "+marker[:half]+" ", 20), marker[:half], marker[half:], strings.Repeat(".", 100)} {
		_, _ = io.WriteString(packer, text) // A Buffer does not fail.
	}
	_ = packer.Close()
	return packed.Bytes()
}

func TestACaptureHoldsNeitherTheTokenNorARecord(t *testing.T) {
	h := newTwoHosts(t)
	h.URL = "nats://" + h.head.IP + ":4222"
	h.sluice(h.head, "coordinator", "coordinator", "--data", h.Data("coordinator"), "--listen", "0.0.0.0:4222", "--lost-after", "5m")
	record, note := rand.Text(), rand.Text()
	h.runMarkedJob(record, note)
	h.Must("nodes", "--cluster", "nats://127.0.0.1:4222")
	markers := map[string]string{}
	for packing := range packings {
		markers[packing] = rand.Text()
		h.sendInClear(pack(packing, markers[packing]))
	}

	flows := h.flows()
	for name, secret := range map[string]string{"the token": testbed.Token, "a record": record, "the job's own text": note} {
		if capture.Find(flows, secret) {
			t.Errorf("%s is in the capture", name)
		}
	}
	for packing, marker := range markers {
		if !capture.Find(flows, marker) {
			t.Errorf("the search misses a marker that was sent in the clear, as %s", packing)
		}
	}
	inClear, encrypted := 0, map[string]int{}
	for _, f := range flows {
		if f.IsTLS() {
			encrypted[f.From] += len(f.Data)
		} else {
			inClear++
		}
	}
	if want := 2 * len(markers); inClear != want {
		t.Errorf("%d flows are not TLS, but only the markers' %d should be", inClear, want)
	}
	// A handshake takes 2 kB.
	for _, server := range []string{h.head.IP + ":4222", h.head.IP + ":4223", h.node.IP + ":4223"} {
		if encrypted[server] < 8000 {
			t.Errorf("only %d bytes came from %s, so the job did not test it", encrypted[server], server)
		}
	}
}

func TestDataIsEncryptedBesideANATSThatIsNot(t *testing.T) {
	h := newTwoHosts(t)
	server := h.NATS(1)[0]
	h.Write(server.Name+".conf", fmt.Sprintf("listen: %q\nauthorization { user: sluice, password: other }\njetstream { store_dir: %q }\n",
		strings.TrimPrefix(h.URL, "nats://"), h.Data(server.Name)))
	h.URL = strings.Replace(h.URL, "//", "//sluice:other@", 1)
	server.Start()
	h.Coordinator("coordinator", "--lost-after", "5m", "--lease", "5m").Start()
	record, note := rand.Text(), rand.Text()
	h.runMarkedJob(record, note)

	// Nothing shows that a single address with no password is the user's own NATS, so it could be an impostor.
	_, address, _ := strings.Cut(h.URL, "@")
	for _, command := range []string{"jobs", "executor"} {
		refusing := h.sluice(h.node, "refusing-"+command, command, "--cluster", address)
		if refusing.Wait() != 3 || !strings.Contains(refusing.Stderr(), "does not encrypt, so the token was not sent") {
			t.Errorf("%s printed %s", command, refusing.Stderr())
		}
	}

	flows := h.flows()
	if capture.Find(flows, testbed.Token) || capture.Find(flows, record) {
		t.Error("the token or a record is in the capture")
	}
	if !capture.Find(flows, note) {
		t.Error("the search misses the job's own text, which this NATS carries in the clear")
	}
}

func TestAUsersOwnNATSIsSentTheTokenWithAWarning(t *testing.T) {
	t.Parallel()
	c := testbed.NewSeparated(t)
	server := c.NATS(1)[0].Start()
	coordinator := c.Coordinator("head", "--lost-after", "5m", "--lease", "5m").Start()
	c.URL += ",nats://" + server.Host.IP + ":1" // The second server of the list is down.
	executor := c.Executor("node").Start()
	c.AwaitNode("node", protocol.Live)
	c.Write("in", "line\n")
	c.Write("job.toml", "input = 'in'\nmapper = 'cat'\n")
	if got := c.Must("run", "job.toml", "--output", "-"); got != "line\n" {
		t.Errorf("the job printed %q", got)
	}
	for _, daemon := range []*testbed.Process{coordinator, executor} {
		if strings.Count(daemon.Stderr(), "token crosses the network in the clear") != 1 {
			t.Errorf("%s did not warn once:\n%s", daemon.Name, daemon.Stderr())
		}
	}
}

func TestOnlyProbesAndMetricsAnswerInTheClear(t *testing.T) {
	t.Parallel()
	c := testbed.NewSeparated(t)
	coordinator := c.Coordinator("head").Start()
	c.Executor("node", "--listen", c.Host("node").IP+":4223").Start()
	c.AwaitNode("node", protocol.Live)
	key, pages, executor := strings.TrimSpace(c.Must("metrics-key")), "http://"+coordinator.Host.IP+":18080", "http://"+c.Host("node").IP+":4223"
	for _, request := range []struct{ url, bearer, want string }{
		{pages + "/healthz", "", "200"},
		{pages + "/metrics", key, "200"},
		{pages + "/api/v1/jobs", key, "401"},
		{executor + "/healthz", "", "200"},
		{executor + "/metrics", key, "200"},
		{executor + "/metrics", testbed.Token, "200"},
		{executor + "/share/", key, "401"},
		{executor + "/share/", testbed.Token, "403"},
	} {
		got := c.Host("client").Must("curl", "--silent", "--noproxy", "*", "--output", os.DevNull, "--write-out", "%{http_code}",
			"--header", "Authorization: Bearer "+request.bearer, request.url)
		if got != request.want {
			t.Errorf("%+v: got %s", request, got)
		}
	}

	c.Write("wrong", rand.Text())
	for _, wrong := range []*testbed.Process{c.Client("jobs", "--token-file", "wrong"), c.Executor("other", "--token-file", "wrong")} {
		if wrong.Start().Wait() != 3 || !strings.Contains(wrong.Stderr(), "refused the token") {
			t.Errorf("with a wrong token, %s printed %s", wrong.Name, wrong.Stderr())
		}
	}
}
