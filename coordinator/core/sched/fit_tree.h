#pragma once

#include <algorithm>
#include <cstdint>

namespace weir::core {

// An ordered set in which each item also has a weight, and which finds the first item that is light
// enough without looking at the others. Every operation takes logarithmic time.
//
// It is a treap whose nodes know the lightest weight below them. Items own their nodes, so it
// allocates nothing. Keys are unique.
template <typename Key, typename Item>
class FitTree {
 public:
  class Node {
   public:
    const Key& key() const { return key_; }
    uint32_t weight() const { return weight_; }
    bool listed() const { return item_ != nullptr; }

   private:
    friend class FitTree;

    Key key_{};
    Item* item_ = nullptr;
    Node* left_ = nullptr;
    Node* right_ = nullptr;
    uint32_t weight_ = 0;
    uint32_t lightest_ = 0;
  };

  bool empty() const { return root_ == nullptr; }
  // The tree must not be empty.
  uint32_t lightest() const { return root_->lightest_; }

  // Adds the item, or moves it if it is there already.
  void Put(Item& item, Node& node, const Key& key, uint32_t weight) {
    if (root_ == &node && node.left_ == nullptr && node.right_ == nullptr) {  // The usual case.
      node.key_ = key;
      node.weight_ = node.lightest_ = weight;
      return;
    }
    Erase(node);
    node.item_ = &item;
    node.key_ = key;
    node.weight_ = weight;
    root_ = Insert(root_, node);
  }

  void Erase(Node& node) {
    if (!node.listed()) return;
    root_ = Remove(root_, node);
    node.item_ = nullptr;
  }

  // Null if there is none. If `fits` accepts a weight, it must accept every lighter one.
  template <typename Fits>
  Item* First(const Fits& fits) const {
    if (root_ == nullptr || !fits(root_->lightest_)) return nullptr;
    for (const Node* node = root_;;) {
      if (node->left_ != nullptr && fits(node->left_->lightest_)) {
        node = node->left_;
      } else if (node->weight_ == node->lightest_ || fits(node->weight_)) {
        return node->item_;
      } else {
        node = node->right_;
      }
    }
  }

  // Visits those that fit, in order, for as long as `visit` returns true. Returns whether it always
  // did.
  template <typename Fits, typename Visitor>
  bool Visit(const Fits& fits, const Visitor& visit) const {
    return Visit(root_, fits, visit);
  }

 private:
  // Scrambles the address. It decides only the tree's shape, never an answer.
  static uint64_t Height(const Node& node) {
    uint64_t bits = reinterpret_cast<uintptr_t>(&node) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  }

  static Node* Weigh(Node* node) {
    node->lightest_ = node->weight_;
    if (node->weight_ == 0) return node;  // The usual case, which spares reading the children.
    for (const Node* child : {node->left_, node->right_}) {
      if (child != nullptr) node->lightest_ = std::min(node->lightest_, child->lightest_);
    }
    return node;
  }

  static Node* Insert(Node* tree, Node& node) {
    if (tree == nullptr || Height(node) > Height(*tree)) {
      Split(tree, node.key_, node.left_, node.right_);
      return Weigh(&node);
    }
    Node*& side = node.key_ < tree->key_ ? tree->left_ : tree->right_;
    side = Insert(side, node);
    tree->lightest_ = std::min(tree->lightest_, node.weight_);
    return tree;
  }

  static Node* Remove(Node* tree, const Node& node) {
    if (tree == &node) return Join(node.left_, node.right_);
    Node*& side = node.key_ < tree->key_ ? tree->left_ : tree->right_;
    side = Remove(side, node);
    return Weigh(tree);
  }

  static void Split(Node* tree, const Key& key, Node*& before, Node*& after) {
    if (tree == nullptr) {
      before = after = nullptr;
    } else if (tree->key_ < key) {
      Split(tree->right_, key, tree->right_, after);
      before = Weigh(tree);
    } else {
      Split(tree->left_, key, before, tree->left_);
      after = Weigh(tree);
    }
  }

  static Node* Join(Node* before, Node* after) {
    if (before == nullptr || after == nullptr) return before != nullptr ? before : after;
    if (Height(*before) > Height(*after)) {
      before->right_ = Join(before->right_, after);
      return Weigh(before);
    }
    after->left_ = Join(before, after->left_);
    return Weigh(after);
  }

  template <typename Fits, typename Visitor>
  static bool Visit(const Node* tree, const Fits& fits, const Visitor& visit) {
    if (tree == nullptr || !fits(tree->lightest_)) return true;
    return Visit(tree->left_, fits, visit) && (!fits(tree->weight_) || visit(*tree->item_)) &&
           Visit(tree->right_, fits, visit);
  }

  Node* root_ = nullptr;
};

inline constexpr auto kAnyWeight = [](uint32_t /*weight*/) { return true; };

}  // namespace weir::core
