package api

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A cluster and a user are as a kubeconfig file has them, with the folder of that file.
type cluster struct {
	Server        string `yaml:"server"`
	Authority     string `yaml:"certificate-authority"`
	AuthorityData string `yaml:"certificate-authority-data"`
	Insecure      bool   `yaml:"insecure-skip-tls-verify"`
	ServerName    string `yaml:"tls-server-name"`
	Proxy         string `yaml:"proxy-url"`
	dir           string
}

type user struct {
	Token           string  `yaml:"token"`
	TokenFile       string  `yaml:"tokenFile"`
	Certificate     string  `yaml:"client-certificate"`
	CertificateData string  `yaml:"client-certificate-data"`
	Key             string  `yaml:"client-key"`
	KeyData         string  `yaml:"client-key-data"`
	Exec            *plugin `yaml:"exec"`
	// These are refused, since to ignore them would be to act as someone else.
	AuthProvider any    `yaml:"auth-provider"`
	Username     string `yaml:"username"`
	As           string `yaml:"as"`
	dir          string
}

type kubeContext struct{ Cluster, User, Namespace string }

// A target is where to connect, and as whom.
type target struct {
	cluster
	user      user
	namespace string
}

// serviceAccountDir is where a pod finds its own login.
const serviceAccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// findTarget reads the files in KUBECONFIG, else ~/.kube/config, else the login of the pod that it runs in.
// As in kubectl, the first file to define a name wins.
func findTarget(contextName string) (target, error) {
	home, _ := os.UserHomeDir()
	files := cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config"))
	clusters := map[string]cluster{}
	users := map[string]user{}
	contexts := map[string]kubeContext{}
	found := false
	for _, name := range filepath.SplitList(files) {
		type entry struct {
			Name    string
			Cluster cluster
			User    user
			Context kubeContext
		}
		var file struct {
			Current                   string `yaml:"current-context"`
			Clusters, Users, Contexts []entry
		}
		text, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return target{}, err
		} else if yaml.Unmarshal(text, &file) != nil { // whose error may quote a token
			return target{}, fmt.Errorf("%s is not a kubeconfig file; `kubectl config view` says what is wrong with it", name)
		}
		dir, _ := filepath.Abs(filepath.Dir(name))
		found, contextName = true, cmp.Or(contextName, file.Current)
		for _, e := range file.Clusters {
			e.Cluster.dir = dir
			define(clusters, e.Name, e.Cluster)
		}
		for _, e := range file.Users {
			e.User.dir = dir
			define(users, e.Name, e.User)
		}
		for _, e := range file.Contexts {
			define(contexts, e.Name, e.Context)
		}
	}
	if host := os.Getenv("KUBERNETES_SERVICE_HOST"); !found && host != "" && contextName == "" {
		namespace, err := os.ReadFile(serviceAccountDir + "/namespace")
		own := cluster{
			Server:    "https://" + net.JoinHostPort(host, os.Getenv("KUBERNETES_SERVICE_PORT")),
			Authority: serviceAccountDir + "/ca.crt",
		}
		return target{own, user{TokenFile: serviceAccountDir + "/token"}, strings.TrimSpace(string(namespace))}, err
	}
	chosen, known := contexts[contextName]
	t := target{clusters[chosen.Cluster], users[chosen.User], cmp.Or(chosen.Namespace, "default")}
	switch {
	case !found:
		return t, fmt.Errorf("there is no kubeconfig at %s; set KUBECONFIG", files)
	case !known:
		return t, fmt.Errorf("%s has no context %q; choose one of `kubectl config get-contexts` with --kube-context", files, contextName)
	case t.Server == "":
		return t, fmt.Errorf("%s gives no server for the cluster %q", files, chosen.Cluster)
	case t.user.AuthProvider != nil || t.user.Username != "" || t.user.As != "":
		return t, fmt.Errorf(
			"the user %q in %s has auth-provider, username or as; give it a token, a certificate or an exec plugin instead",
			chosen.User, files)
	}
	return t, nil
}

func define[T any](names map[string]T, name string, value T) {
	if _, taken := names[name]; !taken {
		names[name] = value
	}
}

// material returns what a kubeconfig gives either in base64 or as a file, or nil.
func material(data, file, dir string) ([]byte, error) {
	switch {
	case data != "":
		return base64.StdEncoding.DecodeString(data)
	case file == "":
		return nil, nil
	case !filepath.IsAbs(file):
		file = filepath.Join(dir, file)
	}
	return os.ReadFile(file)
}
