//go:build browser

package web

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/internal/protocol"
	"sluice/test/testbed"
)

// markup is put in every field that holds a user's text, to catch a page that renders it as HTML.
const markup = `<mark>&amp;</mark>`

// The map's first attempt fails, and its second waits for a file.
const mapper = `
if [ "$SLUICE_ATTEMPT" = 1 ]; then
	printf 'first try ` + markup + `\033[31m\n' >&2
	exit 1
fi
echo 'reporter:counter:group,` + markup + `,7' >&2
echo 'reporter:counter:group,large,9007199254740993' >&2
echo 'reporter:status:waiting ` + markup + `' >&2
echo 'second try' >&2
until [ -e "$GATE" ]; do sleep 0.05; done
cat
`

func writeJob(c *testbed.Cluster, name string) {
	c.Write("in", strings.Repeat("key"+markup+"\t1\n", 3))
	c.Write("map.sh", mapper)
	c.Write(name+".toml", fmt.Sprintf("name = %q\ninput = 'in'\noutput = %q\nmapper = 'sh map.sh'\nreducer = 'cat'\nreducers = 2\nenv = { GATE = %q }\n",
		name+markup, name, c.Path(name+".gate")))
}

func TestTheCoordinatorsPages(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	link, base := signInLink(c, c.Coordinator("main").Start())
	c.Executor("worker", "--slots", "2").Start()
	c.AwaitNode("worker", protocol.Live)

	b := newBrowser(t, c)
	b.open(base + "/signin?key=expired")
	b.see("#refused:not([hidden])", "expired")
	b.do(chromedp.SendKeys(chromedp.CSS("#typed"), testbed.Token))
	b.click("button")
	b.see("#where", "Cluster")
	useJobPages(b, link)

	b.click(`nav a[href="/executors"]`)
	b.see("td", "worker")
	b.see(".usage", "0 / 2")
	b.open(base + "/jobs/0123")
	b.see("h1", "No such job")
}

func TestThePagesOfLocalRuns(t *testing.T) {
	t.Parallel()
	c := testbed.New(t)
	ui := c.Client("ui")
	ui.Env = []string{"SLUICE_TOKEN="}
	link, _ := signInLink(c, ui.Start())
	b := newBrowser(t, c)
	useJobPages(b, link)
	usePipelinePages(b, link)

	const background = `getComputedStyle(document.body).backgroundColor`
	b.until(`sessionStorage.light = %s`, background)
	b.click("#theme")
	b.do(chromedp.Reload())
	b.until(`%s !== sessionStorage.light`, background)

	b.open(link)
	b.see("td", "followed")
	if code := ui.Stop(); code != 0 {
		t.Errorf("sluice ui ended with exit code %d", code)
	}
	b.see("#trouble", "does not answer")
}

// useJobPages follows one job to its end, reads its logs, and kills another.
func useJobPages(b *browser, link string) {
	c, t := b.cluster, b.t
	writeJob(c, "followed")
	writeJob(c, "doomed")
	b.open(link)
	b.see(".empty", "No jobs yet")

	run := c.Client("run", "followed.toml").Start()
	b.see("td a", "followed"+markup)
	b.click("td a")
	b.see(".statuses", "waiting "+markup)
	b.see(".heading .badge", "running")
	b.click(`.tabs a[href$="/logs"]`)
	b.click(`td a[href$="map-00000.2.log"]`)
	b.see("pre", "second try")
	b.click(".tabs a")
	b.see(".heading .badge", "running")
	c.Write("followed.gate", "")
	b.see(".heading .badge", "succeeded")
	b.see("h1", "followed"+markup)
	b.see(".counters div", "group."+markup+"7")
	b.see(".counters div", "group.large9,007,199,254,740,993")
	b.see(".result td", "key"+markup)
	b.see(".partitions td", "key"+markup)
	b.until(`!document.querySelector("#kill")`)
	if code := run.Wait(); code != 0 {
		t.Fatalf("the job ended with exit code %d", code)
	}

	x, y := b.pointAt("failed")
	b.do(chromedp.DragAndDropXY(x, y, x+200, y))
	b.until(`document.querySelector(".legend .reduce").parentElement.hidden`)
	b.click(`.tabs a[href$="/logs"]`)
	b.see(".pager", "of 2")
	b.until(`history.back() ?? true`)
	b.see(".result td", "key")
	b.until(`document.querySelector("canvas").style.height && document.querySelector(".legend .reduce").parentElement.hidden`)
	b.click("h2 button")
	b.until(`!document.querySelector(".legend .reduce").parentElement.hidden`)
	b.do(chromedp.MouseClickXY(b.pointAt("failed")))
	b.see("pre", "first try "+markup+`\x1b[31m`)
	b.see("h2", "map-00000, attempt 1")
	b.click(`.tabs a[href$="/attempts"]`)
	b.see(".pager", "of 5")
	b.do(chromedp.SendKeys(chromedp.CSS("input"), "REDUCE-"))
	b.see(".pager", "of 2")

	b.click("a.brand")
	b.tabTo("td a", "followed")
	run = c.Client("run", "doomed.toml").Start()
	b.see("tbody tr:first-child", "doomed")
	b.until(`document.activeElement.matches("td a") && document.activeElement.textContent.includes("followed")`)
	b.click("td a")
	b.see(".statuses", "waiting")
	b.click("#kill")
	b.see("dialog", "doomed"+markup)
	b.click("#confirm")
	b.see(".heading .badge", "killed")
	b.see(".figure", "Lines in00 B, in finished tasks")
	b.until(`!document.querySelector("dialog").open`)
	if _, err := os.Stat(c.Path("doomed", "_SUCCESS")); run.Wait() != 130 || err == nil {
		t.Errorf("the killed job ended with exit code %d, and its _SUCCESS gives %v", run.Wait(), err)
	}
}

// usePipelinePages looks at a pipeline with a loop, at a run of it that reuses its first step, and at one that cannot.
func usePipelinePages(b *browser, link string) {
	c := b.cluster
	c.Write("steps.toml", `input = "in"
output = "steps"
if_exists = "replace"
incremental = true
[[step]]
name = "first-of-two-steps-whose-name-is-too-long-for-one-line"
reducer = "cat"
total_order = true
reducers = 2
[[step]]
name = "second"
mapper = "echo round $SLUICE_ROUND >&2; cat"
repeat = { max = 2 }
`)
	c.Must("run", "steps.toml")
	b.open(link)
	b.see("tbody tr:first-child", "steps")
	b.click("td a")
	b.see(".node", "round 2")
	b.until(`document.querySelectorAll(".graph path").length === 2 && document.querySelector(".graph .loop")`)
	b.checkLegible()
	b.click(`.tabs a[href$="/attempts"]`)
	b.see("td", "map-00000 sample")
	b.click(`.tabs a[href$="/logs"]`)
	b.until(`document.querySelectorAll("td .badge.succeeded").length === document.querySelectorAll("tbody tr").length`)
	b.see("td", "round\u00a01")

	c.Must("run", "steps.toml")
	b.open(link)
	b.click("td a")
	b.see(".node", "reused whole")

	c.Write("in", "other\t1\n")
	c.Must("run", "steps.toml")
	b.open(link)
	b.click("td a")
	b.see(".step", "Ran again: in")
}
