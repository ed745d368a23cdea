// Package kube runs sandboxes as pods. reprise itself stays outside the cluster: commands,
// files and the gateway's connections all go through the API server's exec streams.
//
// A pod has two containers of the task's image. Commands run in "main". "helper" starts first,
// takes the pod off the network, and holds the files and the gateway's port out of the commands' reach.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/reprise-eval/reprise/internal/sandbox"
	"github.com/reprise-eval/reprise/internal/sandbox/guest"
	"github.com/reprise-eval/reprise/internal/sandbox/kube/api"
	"github.com/reprise-eval/reprise/internal/sandbox/owner"
)

// Name is the backend's value of --sandbox.
const Name = "kube"

// Defaults for Config.
const (
	DefaultWait     = time.Hour
	DefaultDeadline = sandbox.Lifetime
)

// oldestMinor is the first release to serve exec over WebSockets with an input that can be closed.
const oldestMinor = 30

// Config says where pods go. Its zero value is the kubeconfig's current context.
type Config struct {
	Context, Namespace string
	// Nodes and GPUNodes are the labels that a node must have, for every pod and for one with GPUs.
	Nodes, GPUNodes map[string]string
	// Tolerations are the keys of the taints to tolerate.
	Tolerations []string
	PullSecrets []string
	// RuntimeClass is optional.
	RuntimeClass string
	// Volumes has the host folder that each PersistentVolumeClaim also holds. What is shown
	// read-only from there is mounted and not copied.
	Volumes map[string]string
	// Wait bounds the time in which a pod must get a node and its image, and Deadline its life.
	Wait, Deadline time.Duration
	// Progress, if set, is told why a pod is waiting.
	Progress io.Writer
}

// A Backend is a sandbox.Backend whose images are names that its nodes can pull.
type Backend struct {
	config Config
	// patience is how long the cluster may take over anything but a command or a pod's start.
	patience time.Duration
	// lease is how long a pod keeps running after its owner's last renewal.
	lease time.Duration

	mu    sync.Mutex
	api   *api.Client
	about string

	sweep sync.Once
	said  sync.Map
}

// New returns the backend for a cluster. It reads and contacts nothing yet.
func New(config Config) *Backend {
	config.Wait = cmp.Or(config.Wait, DefaultWait)
	config.Deadline = cmp.Or(config.Deadline, DefaultDeadline)
	config.Progress = cmp.Or(config.Progress, io.Discard)
	return &Backend{config: config, patience: guest.Patience, lease: 10 * time.Minute}
}

// Name implements sandbox.Backend.
func (c *Backend) Name() string { return Name }

var minorVersion = regexp.MustCompile(`^v1\.(\d+)`)

// Ping describes the cluster, or says why it cannot be used. It makes no pod.
func (c *Backend) Ping(ctx context.Context) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.api != nil {
		return c.about, nil
	}
	client, err := api.Connect(c.config.Context, c.config.Namespace)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	var version struct{ GitVersion string }
	if err := client.Do(ctx, http.MethodGet, "/version", nil, &version); err != nil {
		return "", fmt.Errorf("the cluster at %s cannot be used: %w", client.Server, err)
	}
	if found := minorVersion.FindStringSubmatch(version.GitVersion); found != nil {
		if minor, _ := strconv.Atoi(found[1]); minor < oldestMinor {
			return "", fmt.Errorf("the cluster at %s runs Kubernetes %s, and reprise needs 1.%d or later",
				client.Server, version.GitVersion, oldestMinor)
		}
	}
	if err := checkRights(ctx, client); err != nil {
		return "", err
	}
	if err := c.checkAdmission(ctx, client); err != nil {
		return "", err
	}
	c.api = client
	c.about = fmt.Sprintf("Kubernetes %s at %s, namespace %s", version.GitVersion, client.Server, client.Namespace)
	return c.about, nil
}

// rights are all that deploy/kubernetes.yaml grants.
var rights = []string{"create pods", "get pods", "list pods", "delete pods", "get pods/exec", "create pods/exec"}

// checkRights asks the cluster whether the user has each of the rights, and names those that are missing.
func checkRights(ctx context.Context, client *api.Client) error {
	var missing []string
	for _, right := range rights {
		verb, what, _ := strings.Cut(right, " ")
		resource, subresource, _ := strings.Cut(what, "/")
		attributes := object{"namespace": client.Namespace, "verb": verb, "resource": resource, "subresource": subresource}
		question := object{"spec": object{"resourceAttributes": attributes}}
		var answer struct{ Status struct{ Allowed bool } }
		if err := client.Do(ctx, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", question, &answer); err != nil {
			return fmt.Errorf("ask what you may do at %s: %w", client.Server, err)
		}
		if !answer.Status.Allowed {
			missing = append(missing, right)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("in the namespace %s you may not %s; apply deploy/kubernetes.yaml, or choose another with --kube-namespace",
			client.Namespace, strings.Join(missing, ", "))
	}
	return nil
}

// checkAdmission creates a typical pod as a dry run. It reports only the refusals that every task would meet.
func (c *Backend) checkAdmission(ctx context.Context, client *api.Client) error {
	spec, _ := sandbox.Spec{Image: "reprise.invalid/trial:1"}.Normalize()
	err := client.Do(ctx, http.MethodPost, client.Pods()+"?dryRun=All", c.manifest("reprise-trial", spec, nil), nil)
	switch code := api.Code(err); {
	case err != nil && strings.Contains(err.Error(), "violates PodSecurity"):
		return fmt.Errorf("%w\nA pod takes itself off the network with NET_ADMIN, and none runs without that. "+
			"Use a namespace that allows it, as in deploy/kubernetes.yaml", err)
	case code == http.StatusNotFound || code == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w; check the --kube- settings", err)
	}
	return nil
}

// An Image is one that the cluster has run.
type Image struct {
	// Name is pinned to a digest if the image came from a registry.
	Name, ID string
	// Path is its PATH.
	Path string
}

// Inspect starts a pod to learn what an image's name stands for.
func (c *Backend) Inspect(ctx context.Context, name string) (Image, error) {
	s, err := c.start(ctx, sandbox.Spec{Image: name, Limits: sandbox.Limits{CPUs: 0.5, MemoryMB: 128}})
	if err != nil {
		return Image{}, err
	}
	image := Image{Name: pin(name, s.imageID), ID: s.imageID[strings.LastIndex(s.imageID, "@")+1:]}
	image.Path, err = s.helper.Ask(`printf %s "$PATH"`)
	return image, cmp.Or(err, s.Close())
}

// pin returns the name under which every node gets the image that one node reported.
func pin(name, imageID string) string {
	reported, digest, pulled := strings.Cut(imageID, "@")
	repository := name
	if i := strings.LastIndex(name, ":"); i > strings.LastIndex(name, "/") {
		repository = name[:i]
	}
	if !pulled || strings.Contains(name, "@") || !strings.HasSuffix("/"+reported, "/"+repository) {
		return name
	}
	return name + "@" + digest
}

// place identifies this cluster and namespace to package owner.
func (c *Backend) place() string { return c.api.Server + c.api.Pods() }

// sweepOrphans removes the pods of this machine's killed processes, and those of any
// owner that have ended. What it cannot, the next process tries again.
func (c *Backend) sweepOrphans() {
	for _, claim := range owner.Orphans(c.place()) {
		_ = claim.Release(c.deletePod(claim.ID))
	}
	for _, phase := range []string{"Succeeded", "Failed"} {
		var ended struct{ Items []pod }
		query := url.Values{"labelSelector": {managerLabel + "=reprise"}, "fieldSelector": {"status.phase=" + phase}}
		_ = c.call(context.Background(), http.MethodGet, "?"+query.Encode(), nil, &ended)
		for _, p := range ended.Items {
			_ = c.deletePod(p.Metadata.Name)
		}
	}
}

// call makes a request about pods, and retries transient failures for up to c.patience.
func (c *Backend) call(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 10*time.Second) {
		err := c.api.Do(ctx, method, c.api.Pods()+path, in, out)
		if !api.Transient(err) || !sleep(ctx, pause) {
			return err
		}
	}
}

func (c *Backend) deletePod(name string) error {
	if err := c.call(context.Background(), http.MethodDelete, "/"+name, nil, nil); err != nil && api.Code(err) != http.StatusNotFound {
		return fmt.Errorf("delete the pod %s: %w", name, err)
	}
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
