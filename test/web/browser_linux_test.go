//go:build browser

package web

import (
	"context"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/test/testbed"
)

// A browser is one tab of headless Chromium.
type browser struct {
	t       testing.TB
	cluster *testbed.Cluster
	ctx     context.Context
}

func newBrowser(t testing.TB, c *testbed.Cluster, more ...chromedp.ExecAllocatorOption) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 1000), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.WSURLReadTimeout(testbed.Patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &browser{t, c, ctx}
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			t.Logf("the page:\n%s", text)
		}
	})
	return b
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testbed.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, action); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// until waits for an expression to be true. It may throw until then, or the page may be replaced.
func (b *browser) until(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	b.cluster.Await(expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && holds
	})
}

// see waits for an element that holds the text. No page may have an element that a user's markup made.
func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%q)].some((e) => e.textContent.includes(%q))`, selector, text)
	if made, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.querySelector("mark") !== null`)); made || err != nil {
		b.t.Fatalf("a user's text became an element: %v", err)
	}
}

func (b *browser) click(selector string) {
	b.t.Helper()
	b.until(`document.querySelector(%q)`, selector)
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// press sends keys to whatever has the focus.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the focus is on an element that matches the selector and holds the text.
func (b *browser) tabTo(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	reached := fmt.Sprintf(`document.activeElement.matches(%q) && document.activeElement.textContent.includes(%q)`, selector, text)
	for range 200 {
		if holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](reached)); holds {
			return
		}
		b.press("\t")
	}
	b.t.Fatalf("the keyboard cannot reach %s with %q", selector, text)
}

// checkLegible fails if the page is wider than the window, if a table's cell or a step's name is out of view or cut short, or if a badge, a
// link or muted text has less contrast than WCAG asks for.
func (b *browser) checkLegible() {
	b.t.Helper()
	faults, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`(() => {
		const pen = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
		const luminance = (colour) => {
			pen.fillStyle = colour;
			pen.fillRect(0, 0, 1, 1);
			const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4));
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const behind = (e) => (getComputedStyle(e).backgroundColor === "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : getComputedStyle(e).backgroundColor);
		const isFaint = (e) => Math.abs(Math.log(luminance(getComputedStyle(e).color) / luminance(behind(e)))) < Math.log(4.5);
		const isCut = (e) => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1;
		const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.textContent);
		return [
			...(document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : []),
			...all(".badge, .muted, .aside, a").filter(isFaint).map((e) => "faint: " + e.textContent),
			...all(".rows td, .node .name").filter(isCut).map((e) => "cut: " + e.textContent),
		];
	})()`))
	if err != nil || len(faults) > 0 {
		b.t.Fatalf("the page is not legible: %q %v", faults, err)
	}
}

// pointAt gives the middle of a pixel that the timeline has drawn in a class's colour.
func (b *browser) pointAt(class string) (x, y float64) {
	b.t.Helper()
	b.until(`window.point = (() => {
		const canvas = document.querySelector("canvas");
		canvas.scrollIntoView({ block: "center" });
		const wanted = getComputedStyle(document.querySelector(".legend i.%s")).backgroundColor, box = canvas.getBoundingClientRect();
		const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
		for (let i = 0; i < data.length / 4; i++) {
			const [r, g, b, a] = data.subarray(4 * i);
			if (a === 255 && wanted === "rgb(" + [r, g, b].join(", ") + ")") return [box.x + i %% canvas.width + 0.5, box.y + Math.floor(i / canvas.width) + 2];
		}
	})()`, class)
	point, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64]("point"))
	if err != nil {
		b.t.Fatal(err)
	}
	return point[0], point[1]
}
