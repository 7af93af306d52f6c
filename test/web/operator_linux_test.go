//go:build browser

package web

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// onAPhone starts a browser in New York, in dark mode and 390 pixels wide.
func onAPhone(t *testing.T, c *testbed.Cluster, more ...chromedp.ExecAllocatorOption) *browser {
	b := newBrowser(t, c, append(more, chromedp.Env("TZ=America/New_York"), chromedp.Flag("blink-settings", "preferredColorScheme=0"))...)
	b.do(chromedp.EmulateViewport(390, 800))
	b.until(`matchMedia("(prefers-color-scheme: dark)").matches && Intl.DateTimeFormat().resolvedOptions().timeZone === "America/New_York"`)
	return b
}

// remoteName is a host name that the browser is told to find on loopback, and so takes for another machine's.
const remoteName = "pages.test"

// eavesdrop serves a site under remoteName. overheard returns the bodies of the requests so far.
func eavesdrop(t *testing.T, base string) (address string, overheard func() string) {
	target, err := url.Parse(base)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var bodies strings.Builder
	proxy := &httputil.ReverseProxy{ErrorHandler: func(http.ResponseWriter, *http.Request, error) {}, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Origin")
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		bodies.Write(body)
		mu.Unlock()
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", remoteName, 1), func() string {
		mu.Lock()
		defer mu.Unlock()
		return bodies.String()
	}
}

func TestASchedulesPagesOnAPhoneWithTheKeyboardAlone(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	link, base := signInLink(c, c.Coordinator("main").Start())
	c.Executor("worker", "--slots", "1").Start()
	name := "report-" + strings.Repeat("long", 20) + markup
	c.Write("in", "x\n")
	c.Write("job.toml", "name = '"+name+"'\ninput = 'in'\noutput = 'out/{{date}}'\ntimezone = 'Asia/Tokyo'\nattempts = 1\nenv = { GATE = '"+c.Path("gate")+"' }\n"+
		"mapper = '[ -e \"$GATE\" ] || exit 7; cat'\n[schedule]\ncron = '15 2 29 2 *'\n")
	c.Must("schedule", "add", "job.toml", "--since", "2024-01-01")

	remote, overheard := eavesdrop(t, base)
	b := onAPhone(t, c, chromedp.Flag("host-resolver-rules", "MAP "+remoteName+" 127.0.0.1"))
	b.open(remote + "/schedules")
	b.see("form", "Sign in")
	b.open(strings.Replace(link, base, remote, 1))
	b.see("td", "exit status 7")
	b.see("td", "-02-29 02:15 Asia/Tokyo")
	b.checkLegible()
	b.tabTo("td a", name)
	b.press("\r")
	b.see(`.day:has(a[aria-label*="02:15: failed"])`, "Feb 29×")
	b.until(`!isSecureContext && !document.querySelector("#toggle, .resume")`)

	b.tabTo("main a", "Sign in with the token")
	b.press("\r")
	b.until(`document.activeElement.id === "typed" && document.forms[0].onsubmit`)
	b.press(testbed.Token + "\r")
	b.tabTo("#toggle", "Pause")
	if sent := overheard(); !strings.Contains(sent, "proof=") || strings.Contains(sent, testbed.Token) {
		t.Errorf("signing in over plain HTTP sent %q", sent)
	}
	b.press("\r")
	b.see(".heading .badge", "paused")
	c.Write("gate", "")
	b.tabTo(".resume", "Resume run")
	b.press("\r")
	b.see("td .badge", "succeeded")
	b.see("td", "Resumed from")
	b.checkLegible()
	b.tabTo("#toggle", "Resume schedule")
	b.press("\r")
	b.see(".heading .badge", "active")

	b.tabTo("td a.name", "02-29 02:15")
	b.press("\r")
	b.see(".result td", "x")
	b.see(".facts span", "America/New_York")
	b.see(`.facts a[href^="/schedules/report-"]`, "-02-29 02:15 +09:00")
	if status := c.Must("status", "last"); !strings.Contains(status, "-02-29 02:15 +09:00\n") {
		t.Errorf("sluice status prints:\n%s", status)
	}
	b.checkLegible()
	b.tabTo("canvas", "")
	b.press("+")
	b.until(`location.search.includes("to=")`)
	b.tabTo("a.brand", "")
	b.press("\r")
	b.see("td", "-02-29 02:15 +09:00")
	b.checkLegible()
	b.tabTo("#signout", "")
	b.press("\r")
	b.see("form", "Sign in")
}

func TestThePagesSayWhenTheCoordinatorHangs(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	coordinator := c.Coordinator("main").Start()
	link, _ := signInLink(c, coordinator)
	c.Write("in", "x\n")
	c.Write("job.toml", "input = 'in'\noutput = 'out'\n")
	c.Must("submit", "job.toml")
	b := newBrowser(t, c)
	b.open(link)
	b.see("td .badge", "waiting")
	b.click("td a")
	b.see(".note", "Waiting for an executor")

	coordinator.Pause()
	b.click("#kill")
	b.click("#confirm")
	b.see("#trouble", "does not answer")
	b.see("dialog", "Not killed")
	coordinator.Resume()
	b.until(`document.querySelector("#trouble").textContent === ""`)
	var job struct{ State protocol.State }
	if !c.Ask(&job, "status", "last") || job.State.Ended() {
		t.Errorf("a job that was said not to be killed is %q", job.State)
	}
}

func TestAnAnalystRunsARecipeFromTheWorkspacePages(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	column := "Town " + markup
	c.Write("workspace/data/visits [1].csv", "Visits\n\nVisitor;\""+column+"\"\n1;Rome\n2;Oslo\n3;Rome\n")
	ui := c.Client("ui", "--workspace", "workspace")
	ui.Env = []string{"SLUICE_TOKEN="}
	link, _ := signInLink(c, ui.Start())
	c.Await("the token's place", func() bool { return strings.Contains(ui.Stderr(), "ui/token\n") })
	_, place, _ := strings.Cut(ui.Stderr(), "give the token in ")
	token, err := os.ReadFile(strings.TrimSpace(place))
	if err != nil {
		t.Fatal(err)
	}

	b := onAPhone(t, c)
	b.open(link)
	b.tabTo("nav a:not([hidden])", "Workspace")
	b.press("\r")
	b.tabTo("main a", "Sign in with the token")
	b.press("\r")
	b.until(`document.activeElement.id === "typed" && document.forms[0].onsubmit`)
	b.press(strings.TrimSpace(string(token)) + "\r")
	b.tabTo("#recipe-top-n", "")
	b.checkLegible()
	b.press("\r")
	b.until(`document.activeElement.id === "name"`)
	b.press("towns\r")

	b.tabTo("select#input", "")
	b.press(kb.Home + kb.ArrowDown)
	b.see(".chip.unknown", "page")
	b.tabTo("#check", "")
	b.press("\r")
	b.see("#outcome .failed", "page")
	b.tabTo(".chip", column)
	b.press(" ")
	b.tabTo("#check", "")
	b.press("\r")
	b.see("#outcome .succeeded", "passed the check")
	b.see(".source", `default = "`+column+`"`)
	b.checkLegible()
	ui.Pause()
	b.see("#trouble", "does not answer")
	ui.Resume()
	b.until(`document.querySelector("#trouble").textContent === ""`)
	b.tabTo("#run", "")
	b.press("\r")
	b.see("h1", "towns")
	b.see(".result th", column)
	b.see(".result tr", "Rome2")
}
