/** Conditions, as taints of the Node and the CustomNodeResource. Not API. */
@NullMarked
package io.davit.eviction.internal.taint;

import org.jspecify.annotations.NullMarked;
