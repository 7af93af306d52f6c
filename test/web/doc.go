// Package web tests the web pages, their API and the metrics on real daemons. The tests in headless
// Chromium need the build tag browser.
package web
