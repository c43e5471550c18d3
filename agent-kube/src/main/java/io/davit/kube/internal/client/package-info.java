/** Not API. Finds the API server, its credentials and its proxy, and sets up the HTTP client. */
@NullMarked
package io.davit.kube.internal.client;

import org.jspecify.annotations.NullMarked;
