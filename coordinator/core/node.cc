#include "coordinator/core/node.h"

#include <utility>

#include "coordinator/core/btrees.h"

namespace weir::core {

void Gate::Wake() {
  while (!parked_.empty()) {
    Node& node = *parked_.back();
    node.Unpark();
    node.Publish();
  }
}

void Node::Insert(Rank rank, Job& job) {
  by_rank_.emplace_hint(by_rank_.end(), rank, &job);
  by_age_.emplace_hint(by_age_.end(), rank.id, &job);
  Publish();
}

void Node::Erase(Rank rank) {
  EraseFromFront(by_rank_, rank);
  EraseFromFront(by_age_, rank.id);
  Publish();
}

void Node::MoveTo(Node* parent) {
  if (parent != nullptr) ++parent->leaves_;
  if (parent_ != nullptr) {
    Show(std::nullopt);
    parent_->Publish();
    --parent_->leaves_;
  }
  Node* left = std::exchange(parent_, parent);
  while (left != nullptr && left->parent_ != nullptr && left->leaves_ == 0 &&
         left->children_.empty()) {
    left->Unpark();
    Node* above = left->parent_;
    above->children_.erase(above->children_.find(left->label_));
    left = above;
  }
  Publish();
}

Node& Node::Child(const std::string& label) {
  std::unique_ptr<Node>& child = children_[label];
  if (!child) {
    child = std::make_unique<Node>();
    child->parent_ = this;
    child->label_ = label;
  }
  return *child;
}

void Node::Park(Gate& gate) {
  if (parked()) return;
  gate_ = &gate;
  place_at_gate_ = gate.parked_.size();
  gate.parked_.push_back(this);
  Publish();
}

void Node::Unpark() {
  if (!parked()) return;
  std::vector<Node*>& others = std::exchange(gate_, nullptr)->parked_;
  others[place_at_gate_] = others.back();
  others[place_at_gate_]->place_at_gate_ = place_at_gate_;
  others.pop_back();
}

void Node::SetTurn(uint64_t turn) {
  turn_ = turn;
  Publish();
}

// Returns whether that changed anything.
bool Node::Show(std::optional<Shown> shown) {
  if (shown == shown_) return false;
  if (!shown) {
    parent_->by_rank_.erase(shown_->best);
    parent_->by_age_.erase(shown_->oldest);
  } else if (!shown_) {
    parent_->by_rank_.emplace(shown->best, &Best());
    parent_->by_age_.emplace(shown->oldest, &Oldest());
  } else {
    if (shown->best != shown_->best) Rekey(parent_->by_rank_, shown_->best, shown->best, &Best());
    if (shown->oldest != shown_->oldest)
      Rekey(parent_->by_age_, shown_->oldest, shown->oldest, &Oldest());
  }
  shown_ = shown;
  return true;
}

void Node::Publish() {
  for (Node* node = this; node->parent_ != nullptr; node = node->parent_) {
    std::optional<Shown> shown;
    if (!node->empty() && !node->parked()) {
      shown = {node->by_rank_.begin()->first, node->by_age_.begin()->first};
      if (node->turn_ != 0) shown->best.turn = node->turn_;
    }
    if (!node->Show(shown)) return;
  }
}

}  // namespace weir::core
