// Package capture records the traffic of a test's host with tcpdump, and searches it for secrets in every encoding that
// Sluice uses. Call Start before the host connects to anything, and then Stop and Find.
package capture
