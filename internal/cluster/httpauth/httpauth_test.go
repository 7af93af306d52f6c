package httpauth

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func get(t *testing.T, client *Client, url string) int {
	t.Helper()
	response, err := client.RoundTrip(httptest.NewRequest(http.MethodGet, url, nil))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response.StatusCode
}

func TestOnlyHealthIsServedWithoutTheToken(t *testing.T) {
	server, err := Listen(Options{Address: "127.0.0.1:0", Token: "secret", State: func() string { return "working" }})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.Private.HandleFunc("/data", func(http.ResponseWriter, *http.Request) {})
	server.Private.Handle("/moved", http.RedirectHandler("/data", http.StatusFound))
	for _, c := range []struct {
		client *Client
		path   string
		want   int
	}{
		{NewClient("secret", nil), "/data", http.StatusOK},
		{NewClient("secret", nil), "/moved", http.StatusFound},
		{NewClient("wrong", nil), "/data", http.StatusUnauthorized},
		{nil, "/data", http.StatusUnauthorized},
		{nil, "/healthz", http.StatusOK},
		{nil, "/healthz?state=working", http.StatusOK},
		{nil, "/healthz?state=leading", http.StatusServiceUnavailable},
	} {
		if got := get(t, c.client, server.URL(server.Bound.String())+c.path); got != c.want {
			t.Errorf("%s with %+v: got %d, want %d", c.path, c.client, got, c.want)
		}
	}
}

func TestOnePortServesTLSAndPlainHTTP(t *testing.T) {
	token := rand.Text()
	server, err := Listen(Options{Address: "127.0.0.1:0", Token: token, State: func() string { return "working" }})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	server.Private.Handle("/data", nothing)
	server.HandleMetrics(nothing)
	address := server.Bound.String()
	silent, err := net.Dial("tcp", address) // It must hold up neither the others nor Close.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = silent.Close() })
	for _, c := range []struct {
		secret, url string
		want        int
	}{
		{token, "https://" + address + "/data", http.StatusOK},
		{token, "http://" + address + "/metrics", http.StatusOK},
		{MetricsKey(token), "http://" + address + "/metrics", http.StatusOK},
		{MetricsKey(token), "http://" + address + "/data", http.StatusUnauthorized},
		{"", "http://" + address + "/metrics", http.StatusUnauthorized},
	} {
		if got := get(t, NewClient(c.secret, nil), c.url); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}

	fromElsewhere, answer := httptest.NewRequest(http.MethodGet, "/data", nil), httptest.NewRecorder()
	fromElsewhere.Header.Set("Authorization", bearerPrefix+token)
	server.Public.ServeHTTP(answer, fromElsewhere)
	if answer.Code != http.StatusForbidden {
		t.Errorf("a plain request from %s got %d", fromElsewhere.RemoteAddr, answer.Code)
	}
	if got := server.DataURL(address) + " " + server.DataURL("proxy:1"); got != "http://"+address+" https://proxy:1" {
		t.Errorf("the data is at %s", got)
	}
}

func TestAnEmptySecretMatchesNothing(t *testing.T) {
	if SecretMatches("", "") {
		t.Error("a server with no token accepts a request with none")
	}
}
