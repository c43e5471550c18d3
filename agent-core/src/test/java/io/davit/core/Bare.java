package io.davit.core;

/** A component that only keeps its context. */
class Bare extends Component {
  volatile AgentContext context;
  volatile ComponentHealth health = ComponentHealth.OK;

  Bare(String name) {
    super(name);
  }

  @Override
  protected void onStart(AgentContext context) {
    this.context = context;
  }

  @Override
  protected void onClose() {}

  @Override
  protected ComponentHealth onHealth() {
    return health;
  }
}
