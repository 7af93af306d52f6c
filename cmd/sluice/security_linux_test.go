package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// get returns a response's status and body, as "200 text".
func (s site) get(url, token string, secure *tls.Config) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
	s.check(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}).RoundTrip(request)
	s.check(err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	s.check(err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// webAddress reads from a daemon's log where it serves HTTP.
func (s site) webAddress(p *testbed.Process) (url string) {
	s.Await(p.Name+"'s address", func() bool {
		url = regexp.MustCompile(`https?://[\d.:]+`).FindString(p.Stderr())
		return url != ""
	})
	return url
}

// certify writes a self-signed certificate for the hosts.
func (s site) certify(hosts ...string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	s.check(err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	for _, host := range hosts {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(s.Host(host).IP))
	}
	template.Subject.CommonName = "test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	s.check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	s.check(err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	s.Write("host.pem", string(text))
	s.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(text)
	return &tls.Config{RootCAs: trusted}
}

func TestAMadeTokenAndTLSGuardEverything(t *testing.T) {
	s := newSite(t)
	secure := s.certify("main", "a", "b")
	const identity = "tls_cert = 'host.pem'\ntls_key = 'key.pem'\n"
	s.Write("sluice.toml", "token_file = 'data/main/token'\ntls_ca = 'host.pem'\n[coordinator]\n"+identity+"[executor]\nslots = 1\n"+identity)
	s.Env = append(s.Env, "SLUICE_TOKEN=", "SLUICE_CONFIG=sluice.toml", "SLUICE_LOG_LEVEL=debug")
	coordinator := s.Coordinator("main", "--lost-after", "5m")
	a, b := s.Executor("a").Start(), s.Executor("b").Start()
	s.awaitLog(a, "waiting for the token file")
	coordinator.Start()
	s.AwaitNode("a", protocol.Live)
	s.AwaitNode("b", protocol.Live)
	id := strings.TrimSpace(s.Must("submit", s.job("job")))
	s.awaitThreeMaps() // With one slot each, both executors now have map output.
	s.Await("a running attempt's log", func() bool { return strings.Contains(s.Must("logs", id), "saw c") })
	s.Write("job.go", "")
	s.Must("wait", id)
	s.expectCounts("job")

	made, err := os.ReadFile(s.Path("data", "main", "token"))
	s.check(err)
	token, api, executor := strings.TrimSpace(string(made)), s.webAddress(coordinator), s.webAddress(a)
	for _, c := range []struct{ url, token, want string }{
		{api + "/healthz", "", `^200 .*leading`},
		{api + "/api/v1/jobs", token, `^200 \[\{"id":"` + id},
		{api + "/api/v1/jobs/last", token, `^200 \{.*"state":"succeeded"`},
		{api + "/api/v1/jobs/last/attempts", token, `^200 \[.*"executor":"b"`},
		{api + "/api/v1/jobs/nothing", token, `^404`},
		{api + "/api/v1/nodes", token, `^200 .*"address":"https://.*"isolation":"\w`},
		{api + "/api/v1/jobs", "", `^401`},
		{api + "/api/v1/nodes", "wrong", `^401`},
		{executor + "/healthz", "", `^200`},
		{executor + "/logs/" + id + "/", token, `^200 \[\]`},
		{executor + "/logs/" + id + "/", "wrong", `^401`},
		{executor + "/share/", "", `^401`},
	} {
		if got := s.get(c.url, c.token, secure); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s gave %s", c.url, got)
		}
	}

	const unlisted = "a host that --tls-cert lists"
	if strings.Contains(a.Stderr(), unlisted) {
		t.Errorf("an executor with the right certificate logged %s", a.Stderr())
	}
	s.awaitLog(s.Executor("b2", "--advertise", "unlisted.invalid").Start(), unlisted)

	s.Write("wrong", "wrong")
	s.expectExit(s.Client("jobs", "--token-file", "wrong"), 3, "refused the token")
	s.expectExit(s.Executor("c", "--token-file", "wrong"), 3, "refused the token")
	s.expectExit(s.Client("jobs", "--config", os.DevNull, "--tls-ca", "host.pem"), 3, "needs a token")
	s.expectExit(s.Client("jobs", "--config", os.DevNull, "--token-file", "data/main/token"), 3, "--tls-ca")

	if info, err := os.Stat(s.Path("data", "main", "token")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the token's file is %v, %v", info, err)
	}
	if strings.Contains(coordinator.Stderr()+a.Stderr()+b.Stderr(), token) {
		t.Error("the token is in a log")
	}
	s.check(filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); bytes.Contains(text, []byte(token)) && entry.Name() != "token" {
			t.Errorf("the token is in %s", path)
		}
		return nil
	}))
}

// natsWithAccounts starts a server that admits only the user in the file user.creds.
func (s site) natsWithAccounts() *server.Server {
	pair := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		keys, err := create()
		s.check(err)
		public, err := keys.PublicKey()
		s.check(err)
		return keys, public
	}
	signed := func(claims jwt.Claims, signer nkeys.KeyPair) string {
		text, err := claims.Encode(signer)
		s.check(err)
		return text
	}
	operator, operatorID := pair(nkeys.CreateOperator)
	_, systemID := pair(nkeys.CreateAccount)
	account, accountID := pair(nkeys.CreateAccount)
	user, userID := pair(nkeys.CreateUser)
	limits := jwt.NewAccountClaims(accountID)
	limits.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit}
	accounts := &server.MemAccResolver{}
	s.check(accounts.Store(accountID, signed(limits, operator)))
	s.check(accounts.Store(systemID, signed(jwt.NewAccountClaims(systemID), operator)))
	seed, err := user.Seed()
	s.check(err)
	credentials, err := jwt.FormatUserConfig(signed(jwt.NewUserClaims(userID), account), seed)
	s.check(err)
	s.Write("user.creds", string(credentials))

	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: s.t.TempDir(), AuthTimeout: testbed.Patience.Seconds(),
		TrustedKeys: []string{operatorID}, AccountResolver: accounts, SystemAccount: systemID,
	})
	s.check(err)
	nats.Start()
	s.t.Cleanup(func() { nats.Shutdown(); nats.WaitForShutdown() })
	if !nats.ReadyForConnections(testbed.Patience) {
		s.t.Fatal("NATS did not start")
	}
	return nats
}

func TestAStandbyTakesOverOnNATSWithCredentials(t *testing.T) {
	s := newSite(t)
	s.URL = s.natsWithAccounts().ClientURL()
	s.expectExit(s.Client("coordinator", "--nats", s.URL), 3, "refused")
	s.Env = append(s.Env, "SLUICE_NATS_CREDS=user.creds", "SLUICE_NATS="+s.URL, "SLUICE_LOST_AFTER=5m", "SLUICE_LEASE=5m")
	first := s.Client("coordinator").Start()
	s.awaitLog(first, "in charge")
	second := s.Client("coordinator").Start()
	s.awaitLog(second, "standing by")
	s.Executor("a", "--slots", "2").Start()
	following := s.Client("run", s.job("job")).Start()
	s.awaitThreeMaps()
	if got := s.get(s.webAddress(second)+"/api/v1/jobs", testbed.Token, nil); !strings.Contains(got, `"state":"running"`) {
		t.Errorf("the standby answered %s", got)
	}

	// The lease is too long to expire here, so the standby takes over only if it is released.
	if code := first.Stop(); code != 0 {
		t.Errorf("the leader exited with %d", code)
	}
	s.Write("job.go", "")
	if code := following.Wait(); code != 0 {
		t.Fatalf("the run exited with %d", code)
	}
	s.expectCounts("job")
}
