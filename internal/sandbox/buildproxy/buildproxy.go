// Package buildproxy gives the commands of a Dockerfile the user's package mirrors, through a gateway.
//
// A builder makes its own network, in which this machine's loopback cannot be reached. So the gateway listens on all of
// the machine's addresses for as long as the build takes, and serves only requests that have its token.
package buildproxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/reprise-eval/reprise/internal/plaintext"
	"github.com/reprise-eval/reprise/internal/sandbox/gateway"
	"github.com/reprise-eval/reprise/internal/sandbox/mirror"
	"github.com/reprise-eval/reprise/internal/task/network"
)

// PodmanHost returns what the containers of Podman and Buildah call this machine, or "" if its address serves.
// It does not under pasta, which gives an ordinary user's container that same address.
func PodmanHost() string {
	if _, err := exec.LookPath("pasta"); err == nil && os.Geteuid() != 0 {
		return "host.containers.internal"
	}
	return ""
}

// A Recipe is a Dockerfile's text, and the arguments that it is built with.
type Recipe struct {
	Dockerfile []byte
	Args       map[string]string
}

// Build calls build with a recipe whose commands use the user's mirrors, or with the same one if there are none.
// host is what the builder's containers call this machine. Empty means one of its addresses.
func Build(ctx context.Context, recipe Recipe, host string, build func(Recipe) error) error {
	settings, err := mirror.Load()
	if err != nil {
		return err
	}
	if len(settings.Mirrors) == 0 {
		return build(recipe)
	}
	if host == "" {
		if host, err = ownAddress(); err != nil {
			return err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", ":0")
	if err != nil {
		return err
	}
	g := gateway.Serve(listener, gateway.Config{Policy: network.Policy{Mode: network.Public}, Mirrors: settings, ProxyNeedsToken: true})
	defer g.Close()

	address := net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	variables := g.PackageEnv(nil)
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		variables = append(variables, name+"="+g.ProxyURL(address))
	}
	variables = append(variables, "no_proxy=localhost,127.0.0.1", "NO_PROXY=localhost,127.0.0.1")
	mirrored := Recipe{Dockerfile: withArguments(recipe.Dockerfile, variables), Args: recipe.withoutPublicHosts(variables)}
	if err = build(mirrored); err != nil {
		err = fmt.Errorf("%w\nIts commands were sent to your mirrors by way of %s. If a firewall keeps containers from that address, "+
			"allow them, or set %s=only to use the public hosts", err, address, mirror.Variable)
	}
	// Some programs, such as apt-get update, go on after a mirror has failed them.
	return cmp.Or(g.Err(), err)
}

// withoutPublicHosts returns the recipe's arguments, with ours in place of each that only spells out a public host.
// Many recipes have PIP_INDEX_URL=https://pypi.org/simple, and a request in HTTPS would go past the mirror.
func (r Recipe) withoutPublicHosts(variables []string) map[string]string {
	args := map[string]string{}
	maps.Copy(args, r.Args)
	for _, variable := range variables {
		name, ours, _ := strings.Cut(variable, "=")
		place, isAddress := strings.CutPrefix(ours, "http://")
		public := `"?https://` + regexp.QuoteMeta(place) + `/?"?\s*$`
		value, given := r.Args[name]
		spelled := given && regexp.MustCompile(`^`+public).MatchString(value) ||
			!given && regexp.MustCompile(`(?m)^\s*(?i:ARG)\s+`+name+`=`+public).Match(r.Dockerfile)
		if isAddress && spelled {
			args[name] = ours
		}
	}
	return args
}

// ownAddress returns an address of this machine that is not its loopback.
func ownAddress() (string, error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && own.IP.To4() != nil && own.IP.IsGlobalUnicast() {
			return own.IP.String(), nil
		}
	}
	return "", errors.Join(err, fmt.Errorf("this machine has no address at which a build could reach your mirrors; "+
		"set %s=only to build without them", mirror.Variable))
}

var (
	fromLine = plaintext.Pattern(`(?i)^\s*FROM\s`)
	// hereDocument matches an instruction that a here-document follows, and the word that ends it.
	hereDocument = plaintext.Pattern(`(?i)^\s*(?:RUN|COPY|ADD)\s(?:.*[^<])?<<-?["']?([a-z_][a-z0-9_]*)`)
)

// withArguments gives each stage of a Dockerfile the variables (NAME=value), as arguments. Unlike ENV's, those are not in
// the environment of the image that results, and they yield to what the Dockerfile or its base sets.
func withArguments(dockerfile []byte, variables []string) []byte {
	var arguments strings.Builder
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&arguments, "ARG %s=%q\n", name, value)
	}
	var out strings.Builder
	// instruction gathers continued lines. terminator is the word that ends the here-document being read, if any.
	var instruction, terminator string
	for line := range strings.Lines(string(plaintext.Decode(dockerfile))) {
		out.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		text := strings.TrimSpace(line)
		switch {
		case terminator != "":
			if text == terminator {
				terminator = ""
			}
		case text == "" || strings.HasPrefix(text, "#"):
		case strings.HasSuffix(text, `\`):
			instruction += strings.TrimSuffix(text, `\`) + " "
		default:
			instruction += text
			if fromLine().MatchString(instruction) {
				out.WriteString(arguments.String())
			} else if match := hereDocument().FindStringSubmatch(instruction); match != nil {
				terminator = match[1]
			}
			instruction = ""
		}
	}
	return []byte(out.String())
}
