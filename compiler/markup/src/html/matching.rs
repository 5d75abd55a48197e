//! An element as the selector engine sees it. Each move costs steps, since `a ~ b` can look at all pairs of siblings.

use std::cell::RefCell;
use std::fmt;

use ego_tree::NodeRef;
use html5ever::Namespace;
use scraper::selector::{CssLocalName, CssString, NonTSPseudoClass, PseudoElement, Simple};
use scraper::{ElementRef, Node};
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::matching::{ElementSelectorFlags, MatchingContext};
use selectors::{Element, OpaqueElement};

use super::attribute;
use crate::{Meter, Res};

/// The engine cannot fail. Once the steps are spent, elements have no neighbours, and so it ends soon.
pub(super) struct Work<'a> {
    meter: Meter<'a>,
    error: RefCell<Option<String>>,
}

impl<'a> Work<'a> {
    pub fn new(meter: Meter<'a>) -> Work<'a> {
        Work { meter, error: RefCell::default() }
    }

    pub fn check(&self) -> Res<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn spend(&self, steps: usize) -> bool {
        let mut error = self.error.borrow_mut();
        if error.is_none() {
            *error = (self.meter)(steps).err();
        }
        error.is_none()
    }
}

#[derive(Clone)]
pub(super) struct Metered<'a> {
    pub element: ElementRef<'a>,
    pub work: &'a Work<'a>,
}

impl<'a> Metered<'a> {
    fn first_of(&self, nodes: impl Iterator<Item = NodeRef<'a, Node>>) -> Option<Self> {
        let element = nodes.take_while(|_| self.work.spend(4)).find_map(ElementRef::wrap)?;
        Some(Metered { element, work: self.work })
    }

    fn attribute(&self, name: &str) -> Option<&'a str> {
        let value = attribute(self.element, name);
        let steps = 1 + self.element.value().attrs.len() / 2 + value.map_or(0, str::len) / 8;
        self.work.spend(steps).then_some(value?)
    }
}

impl fmt::Debug for Metered<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.element.value().name())
    }
}

impl Element for Metered<'_> {
    type Impl = Simple;

    fn opaque(&self) -> OpaqueElement {
        self.element.opaque()
    }

    fn parent_element(&self) -> Option<Self> {
        self.first_of(self.element.parent().into_iter())
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        self.first_of(self.element.prev_siblings())
    }

    fn next_sibling_element(&self) -> Option<Self> {
        self.first_of(self.element.next_siblings())
    }

    fn first_element_child(&self) -> Option<Self> {
        self.first_of(self.element.children())
    }

    fn is_html_element_in_html_document(&self) -> bool {
        self.element.is_html_element_in_html_document()
    }

    fn has_local_name(&self, name: &CssLocalName) -> bool {
        self.work.spend(1) && self.element.has_local_name(name)
    }

    fn has_namespace(&self, namespace: &Namespace) -> bool {
        self.element.has_namespace(namespace)
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.element.is_same_type(&other.element)
    }

    fn attr_matches(
        &self,
        _: &NamespaceConstraint<&Namespace>,
        name: &CssLocalName,
        operation: &AttrSelectorOperation<&CssString>,
    ) -> bool {
        self.attribute(&name.0).is_some_and(|value| operation.eval_str(value))
    }

    fn has_id(&self, id: &CssLocalName, _: CaseSensitivity) -> bool {
        self.attribute("id") == Some(&*id.0)
    }

    fn has_class(&self, name: &CssLocalName, _: CaseSensitivity) -> bool {
        self.attribute("class").is_some_and(|all| all.split_ascii_whitespace().any(|own| own == &*name.0))
    }

    fn is_empty(&self) -> bool {
        self.element.children().all(|child| self.work.spend(1) && child.value().is_comment())
    }

    fn is_root(&self) -> bool {
        self.work.spend(1) && self.element.is_root()
    }

    // The rest is about what only a browser has.

    fn parent_node_is_shadow_root(&self) -> bool {
        false
    }

    fn containing_shadow_host(&self) -> Option<Self> {
        None
    }

    fn is_pseudo_element(&self) -> bool {
        false
    }

    fn match_non_ts_pseudo_class(&self, _: &NonTSPseudoClass, _: &mut MatchingContext<Simple>) -> bool {
        false
    }

    fn match_pseudo_element(&self, _: &PseudoElement, _: &mut MatchingContext<Simple>) -> bool {
        false
    }

    fn apply_selector_flags(&self, _: ElementSelectorFlags) {}

    fn is_link(&self) -> bool {
        false
    }

    fn is_html_slot_element(&self) -> bool {
        false
    }

    fn has_custom_state(&self, _: &CssLocalName) -> bool {
        false
    }

    fn imported_part(&self, _: &CssLocalName) -> Option<CssLocalName> {
        None
    }

    fn is_part(&self, _: &CssLocalName) -> bool {
        false
    }

    fn add_element_unique_hashes(&self, _: &mut BloomFilter) -> bool {
        false
    }
}
