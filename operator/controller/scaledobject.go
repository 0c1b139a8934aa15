package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"rouse.example/rouse/api/v1alpha1"
	"rouse.example/rouse/internal/diagnose"
	"rouse.example/rouse/internal/keda"
	"rouse.example/rouse/internal/route"
	"rouse.example/rouse/operator/index"
)

// syncScaledObject creates, edits, releases or deletes the ScaledObject of an
// HTTPScaledObject. If it may not, or is refused, it says why in seen.unmanaged.
func (c *Controller) syncScaledObject(ctx context.Context, resource *index.Resource, seen *observation) error {
	if resource.Written == nil || resource.Route == nil || seen.chain.KEDAMissing {
		return nil
	}
	var source v1alpha1.HTTPScaledObject
	// The decoder goes on past a field of the wrong type, which is among the route's problems.
	if err := json.Unmarshal(resource.Written, &source); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return fmt.Errorf("decode the route: %w", err)
	}
	candidates := c.candidates(resource)
	own, right := strongest(resource, candidates)

	var err error
	switch target, _ := seen.chain.Target(); {
	case own != nil && own.Deleting:
		return nil
	case source.Annotations[v1alpha1.OrphanScaledObjectAnnotation] == "true":
		if right == owned {
			err = c.orphan(ctx, resource, own)
		}
	case source.Annotations[v1alpha1.SkipScaledObjectAnnotation] == "true":
		if right == owned {
			err = c.delete(ctx, resource, own)
		}
	case !resource.Counted() || slices.ContainsFunc(resource.Problems, route.Problem.BearsOnScaling):
		// What the route says of scaling may be half the truth, so the ScaledObject stays as it is.
	default:
		if seen.unmanaged = obstacle(resource, target, own, candidates); seen.unmanaged != nil {
			return nil
		}
		if own == nil {
			err = c.create(ctx, resource, &source, seen.chain)
		} else {
			err = c.edit(ctx, resource, &source, seen.chain, own, right)
		}
	}
	if refused(err) {
		seen.unmanaged = new(diagnose.Rejected(err))
	}
	return err
}

// refused reports whether a write failed in a way that may last until somebody acts.
// The API server gives the reason InternalError for a webhook that it cannot call.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.ReasonForError(err) == metav1.StatusReasonInternalError
}

func (c *Controller) create(ctx context.Context, resource *index.Resource, source *v1alpha1.HTTPScaledObject, chain diagnose.Chain) error {
	name := shorten(resource.Ref.Key.Name)
	so := generate(source, chain, name, c.ScalerAddress).withRecord()
	so.SetGroupVersionKind(keda.ScaledObjects.GroupVersion().WithKind(keda.Kind))
	so.SetName(name)
	so.SetOwnerReferences([]metav1.OwnerReference{ownerReference(resource)})
	// It is left out of the record, so later edits keep it. A 0 is written too: with
	// no value, the scaler would give a whole cooldown, as it does to hand-written ones.
	if source.Spec.InitialCooldownPeriod == nil {
		if err := unstructured.SetNestedField(so.Object, int64(grace(chain, time.Now())/time.Second), "spec", "initialCooldownPeriod"); err != nil {
			return err
		}
	}
	if _, err := c.scaledObjects(resource).Create(ctx, so, metav1.CreateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("create ScaledObject %s: %w", name, err)
	}
	c.events.record(reference(resource), corev1.EventTypeNormal, eventCreated, fmt.Sprintf("Created ScaledObject %s", name))
	return nil
}

func (c *Controller) edit(ctx context.Context, resource *index.Resource, source *v1alpha1.HTTPScaledObject, chain diagnose.Chain, so *index.ScaledObject, right claim) error {
	unrecorded := object{}
	if right != offered {
		unrecorded = copiedByAddOn(source)
	}
	patch, err := mergePatch(so.Written, generate(source, chain, so.Name, c.ScalerAddress), unrecorded)
	if err != nil || len(patch.Object) == 0 && right == owned {
		return err
	}
	stored := decode(so.Written)
	if right != owned {
		patch.SetOwnerReferences(append(otherOwners(stored), ownerReference(resource)))
	}
	if err := c.patch(ctx, resource, so, patch); err != nil {
		return err
	}
	if right != owned || stored.GetAnnotations()[managedFieldsAnnotation] == "" {
		c.events.record(reference(resource), corev1.EventTypeNormal, eventAdopted, fmt.Sprintf("Adopted ScaledObject %s", so.Name))
	}
	return nil
}

func (c *Controller) orphan(ctx context.Context, resource *index.Resource, so *index.ScaledObject) error {
	patch := &unstructured.Unstructured{Object: object{"metadata": object{
		"ownerReferences": otherOwners(decode(so.Written)),
		"annotations":     object{managedFieldsAnnotation: nil, adoptAnnotation: nil},
	}}}
	if err := c.patch(ctx, resource, so, patch); err != nil {
		return err
	}
	c.events.record(reference(resource), corev1.EventTypeNormal, eventOrphaned, fmt.Sprintf("ScaledObject %s is now yours to manage", so.Name))
	return nil
}

func (c *Controller) delete(ctx context.Context, resource *index.Resource, so *index.ScaledObject) error {
	unchanged := &metav1.Preconditions{UID: &so.UID, ResourceVersion: &so.ResourceVersion}
	if err := c.scaledObjects(resource).Delete(ctx, so.Name, metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return fmt.Errorf("delete ScaledObject %s: %w", so.Name, err)
	}
	c.events.record(reference(resource), corev1.EventTypeNormal, eventDeleted, fmt.Sprintf("Deleted ScaledObject %s, as the route is to have none generated", so.Name))
	return nil
}

// patch fails if the ScaledObject is no longer the one that the patch was made for.
func (c *Controller) patch(ctx context.Context, resource *index.Resource, so *index.ScaledObject, patch *unstructured.Unstructured) error {
	patch.SetResourceVersion(so.ResourceVersion)
	_, err := c.scaledObjects(resource).Patch(ctx, so.Name, types.MergePatchType, encode(patch.Object), metav1.PatchOptions{FieldManager: fieldManager})
	if err != nil {
		return fmt.Errorf("edit ScaledObject %s: %w", so.Name, err)
	}
	return nil
}

func (c *Controller) scaledObjects(resource *index.Resource) dynamic.ResourceInterface {
	return c.Client.Dynamic.Resource(keda.ScaledObjects).Namespace(resource.Ref.Key.Namespace)
}

func ownerReference(resource *index.Resource) metav1.OwnerReference {
	owner := reference(resource)
	return metav1.OwnerReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}
}

// otherOwners returns the owners that are not the controller.
func otherOwners(so *unstructured.Unstructured) []metav1.OwnerReference {
	return slices.DeleteFunc(so.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Controller != nil && *owner.Controller })
}
